"""The results of many runs, read from their folders or from one exported file.

A result is a record cut down to what tables use, with two more keys. `status` is `finished`,
`failed` or `not run`, and `changed` lists the settings that differ from the code's defaults.
An exported file has one result a line, as JSON.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gpcd.errors import UserError
from gpcd.records.identity import FILES, FILES_OF_0_1, IMMATERIAL, Identity
from gpcd.records.record import (
    FAILURE,
    RESULT,
    Record,
    folders_under,
    migrated,
    read_claim,
    read_record,
)
from gpcd.settings import Share
from gpcd.settings.checks import flatten, without
from gpcd.system.storage import write_text

FORMAT_VERSION = 2
FINISHED, FAILED, NOT_RUN = "finished", "failed", "not run"

_KEPT = (
    "kind", "test_accuracy", "seconds", "machine", "versions",
    "val", "selection", "ceiling", "resolved_training_labels", "committee",
    "test_accuracy_by", "epoch_by",  # of train.py
    "task", "test_nodes", "fixed", "broken", "no_labelled_neighbour",  # of causal_inference.py
)  # fmt: skip
_KEPT_DATA = ("digest", "graphs", "nodes", "features", "source")
_LOCAL_SOURCE = ("folder", "notes", "reading")
Item = TypeVar("Item")
Key = TypeVar("Key")


class _Shape(BaseModel):
    """What a result must have, since exported files get edited."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    format_version: Literal[1, 2]
    kind: Literal["graph", "node"]
    status: Literal["finished", "failed", "not run"]
    config: dict[str, Any]
    changed: list[str] = []
    test_accuracy: float | dict[str, float | None] | None = None
    test_accuracy_by: dict[str, Share | None] = {}
    val: dict[str, float] = {}
    selection: dict[str, Any] = {}
    data: dict[str, Any] = {}
    task: dict[str, Any] = {}
    versions: dict[str, str | None] = {}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = ["config.seed", "config.dataset.name"]
        if self.kind == "graph":
            needed += ["config.noise.name", "config.method.name"]
        if self.status == FINISHED:
            needed += [
                "data.digest",
                "selection.criterion" if self.kind == "graph" else "task.split",
            ]
        present = flatten(self.model_dump())
        if missing := [key for key in needed if present.get(key) is None]:
            raise ValueError(f"it has no {missing[0]}")
        if not isinstance(self.config["seed"], int):
            raise ValueError("its seed is not a whole number")
        if self.kind == "graph" and not (
            self.test_accuracy is None
            or (isinstance(self.test_accuracy, int | float) and 0 <= self.test_accuracy <= 1)
        ):
            raise ValueError("its test_accuracy is not between 0 and 1")
        return self


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def grouped(runs: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The runs of each key, in the order of their first appearance."""
    groups: dict[Key, list[Item]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def read_results(paths: Sequence[str | Path]) -> list[Record]:
    """Every run in these folders, at any depth, and exported files. Copies of a run count once."""
    found: dict[str, tuple[Record, str]] = {}
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise UserError(f"There is no {path}. Set runs to a folder of runs, or an export.")
        for result, origin in _in_folder(path) if path.is_dir() else _in_file(path):
            key = run_key(result := _checked(result, origin))
            other, other_origin = found.setdefault(key, (result, origin))
            if _progress(result) > _progress(other):
                found[key] = result, origin
            elif result["status"] == FINISHED and _outcome(result) != _outcome(other):
                raise UserError(
                    f"{other_origin} and {origin} have the same config and seed, but different "
                    "results. Remove one of them."
                )
    if not found:
        raise UserError(f"There are no runs in {', '.join(map(str, paths))}. Set runs=FOLDER.")
    return [found[key][0] for key in sorted(found)]


def export_results(results: Iterable[Record], path: Path) -> None:
    """Write the results to one file, unless that would lose a finished run that it holds."""
    lines = {run_key(result): result for result in results}
    kept = {key for key, result in lines.items() if result["status"] == FINISHED}
    old = [_checked(*found) for found in _in_file(path)] if path.is_file() else []
    if lost := sum(r["status"] == FINISHED and run_key(r) not in kept for r in old):
        raise UserError(
            f"{path} holds {lost} finished runs that this export lacks. Add it to the runs, as in "
            f"runs=[FOLDER,{path}], or delete it first."
        )
    write_text(path, "".join(canonical(lines[key]) + "\n" for key in sorted(lines)))


def _in_folder(root: Path) -> Iterator[tuple[Record, str]]:
    for folder, files in folders_under(root):
        if RESULT in files:
            record = read_record(folder)
            if record.get("kind") in ("graph", "node"):
                yield _cut_down(record, FINISHED), str(folder)
        elif claim := read_claim(folder):
            claim["kind"] = "graph" if "method" in claim["config"] else "node"
            yield _cut_down(claim, FAILED if FAILURE in files else NOT_RUN), str(folder)


def _cut_down(record: Record, status: str) -> Record:
    result = {key: value for key, value in record.items() if key in _KEPT or _is_score(key, value)}
    config = result["config"] = without(record.get("config", {}), IMMATERIAL)
    outline = flatten(record.get("identity", config))
    changed = sorted(key for key in outline if key != "seed")
    if files := outline.get(FILES) or outline.get(FILES_OF_0_1):
        result["files"] = files
    if record.get("history"):
        result["epochs_run"] = len(record["history"])
        result["val_last"] = record["history"][-1].get("val", {})
        if epoch := record.get("epoch_by", {}).get("candidates"):
            result["val_candidates"] = record["history"][epoch - 1]["val"]
    if teacher := record.get("report", {}).get("teacher"):
        result["report"] = {"teacher": teacher}
    if "data" in record:
        data = {key: value for key, value in record["data"].items() if key in _KEPT_DATA}
        result["data"] = without(data, [f"source.{key}" for key in _LOCAL_SOURCE])
    return result | {"format_version": FORMAT_VERSION, "status": status, "changed": changed}


def _is_score(key: str, value: Any) -> bool:
    return key.startswith("test_") and isinstance(value, float)


def _in_file(path: Path) -> Iterator[tuple[Record, str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path} as an export, which is UTF-8 text: {error}") from None
    for number, line in enumerate(lines.split("\n"), 1):
        origin = f"line {number} of {path}"
        try:
            if line.strip():
                yield json.loads(line), origin
        except ValueError as error:
            raise UserError(
                f"Cannot read {origin} ({error}). Give a folder of runs, or a file from export=."
            ) from None


def _checked(result: Any, origin: str) -> Record:
    try:
        _Shape.model_validate(result)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][:1]))
        reason = f"{where}: {first['msg']}" if where else first["msg"].removeprefix("Value error, ")
        remedy = "Mend it, or " + ("upgrade gpcd" if where == "format_version" else "remove it")
        raise UserError(f"Cannot use {origin} ({reason}). {remedy}.") from None
    return migrated(result, FORMAT_VERSION) | {"format_version": FORMAT_VERSION}


def run_key(result: Record) -> str:
    """Equal for copies of a run, and sorts them by data set, noise, method and seed."""
    config = result["config"]
    return canonical(
        [_names(config), without(config, ["seed"]), f"{config['seed']:020d}", result.get("files")]
    )


def finished_among(results: Iterable[Record], runs: Iterable[Identity]) -> Iterator[Record | None]:
    """Each run's finished result, or None. It is recognised by the same rule as its folder."""
    finished = (result for result in results if result["status"] == FINISHED)
    alike = grouped(finished, lambda result: (_names(result["config"]), result["config"]["seed"]))
    for run in runs:
        same = (
            result
            for result in alike.get((_names(run.config), run.config["seed"]), [])
            if not run.differences(result | {"identity": {FILES: result.get("files")}})
        )
        yield next(same, None)


def _names(config: Record) -> tuple[str | None, ...]:
    return tuple(config.get(key, {}).get("name") for key in ("dataset", "noise", "method"))


def _progress(result: Record) -> int:
    return (NOT_RUN, FAILED, FINISHED).index(result["status"])


def _outcome(result: Record) -> tuple[Any, ...]:
    return result.get("test_accuracy"), result["data"]["digest"]
