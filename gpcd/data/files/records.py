"""Files of records with named fields: JSON, JSON Lines and SDF."""

import io
import json
from collections.abc import Iterator
from typing import Any

from gpcd.data.molecules.parsing import UNREADABLE, chem, quietly
from gpcd.data.reading.folders import File
from gpcd.errors import UserError
from gpcd.system import limits

SDF_SUFFIXES = (".sdf", ".sd")
_ANSWERS = {"choices", "rating", "number", "taxonomy"}


def json_records(file: File) -> list[dict[str, Any]]:
    """A list of objects, or an object a line. A task of Label Studio gives one an annotation."""
    if len(file.read(limits.MAX_JSON_BYTES + 1)) > limits.MAX_JSON_BYTES:
        raise UserError(f"{file} is past the limit of {limits.MAX_JSON_BYTES:,} bytes. Export CSV.")
    try:
        if file.suffix == ".json":
            records = json.load(file.text())
        else:
            records = [json.loads(line) for line in file.text() if line.strip()]
        too_deep = _nesting(records) > limits.MAX_NESTING
    except RecursionError:
        too_deep = True
    if too_deep:
        raise UserError(
            f"{file} is nested past the limit of {limits.MAX_NESTING} levels. It should be a list "
            "of objects, with a value or a list of values in each field."
        )
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise UserError(f"{file} must hold a list of objects, one for each row.")
    return [row for record in records for row in _flattened(record)]


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while level := [part for part in level if isinstance(part, list | dict)]:
        depth += 1
        level = [
            one for part in level for one in (part.values() if isinstance(part, dict) else part)
        ]
    return depth


def _flattened(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "answer" in task and task.keys() & {"accept", "_input_hash", "_annotator_id"}:  # Prodigy's
        meta = task["meta"] if isinstance(task.get("meta"), dict) else {}
        about = {"annotator": task.get("_annotator_id") or task.get("_session_id")}
        about["label"] = task["accept"] if "accept" in task else task.get("label")
        own = {k: v for k, v in task.items() if k[:1] != "_" and not isinstance(v, list | dict)}
        yield meta | own | {key: value for key, value in about.items() if value or key == "label"}
    elif not isinstance(task.get("data"), dict) or not isinstance(task.get("annotations"), list):
        yield task
    else:
        yield from _label_studio(task)


def _label_studio(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Choices, ratings, numbers and taxonomies of whole tasks. Spans and relations are not read."""
    # A field of the task that is called label was there before anyone annotated it.
    data = {f"data.{k}" if k == "label" else k: value for k, value in task["data"].items()}
    for annotation in task["annotations"] or [{}]:
        who = annotation.get("completed_by")
        who = who.get("email", who.get("id")) if isinstance(who, dict) else who
        answers = {
            f"answer.{result['from_name']}": result["value"]
            for result in annotation.get("result", ())
            if _ANSWERS & (value := result.get("value", {})).keys() and "start" not in value
        }
        about = {"annotator": who, "was_cancelled": annotation.get("was_cancelled")}
        yield {"id": task.get("id"), **data, **about, **answers}


def sdf_records(file: File) -> list[dict[str, Any]]:
    """Each molecule's `smiles`, its title line as `_name`, and its data fields."""
    content, records = io.BytesIO(file.text().read().rstrip().encode() + b"\n"), []
    with quietly():
        for molecule in chem().ForwardSDMolSupplier(content, sanitize=False, removeHs=False):
            record = {"smiles": UNREADABLE}
            if molecule is not None:
                fields = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
                record = {k: v for k, v in fields.items() if k.strip().lower() != "smiles"}
                record |= {"smiles": _smiles(molecule), "_name": molecule.GetProp("_Name")}
            records.append(record)
    return records


def _smiles(molecule: Any) -> str:
    """With the stereochemistry of the drawing or the conformer. Faults are named later."""
    if not 0 < molecule.GetNumAtoms() <= 3 * limits.MAX_ATOMS:
        return UNREADABLE
    try:
        whole = chem().MolFromMolBlock(chem().MolToMolBlock(molecule, kekulize=False))
        return str(chem().MolToSmiles(whole or molecule))
    except (RuntimeError, ValueError):
        return UNREADABLE
