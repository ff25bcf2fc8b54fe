"""Label new graphs with a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.outputs import checked_output
from gpcd.settings.checks import check_settings

if TYPE_CHECKING:
    from torch import Tensor

    from gpcd.data import GraphDataset

_HEADER = ("graph", "label", "confidence")


def predict(
    run: str,
    input: str,  # noqa: A002
    out: str,
    device: str = "auto",
    parser: str | None = None,
    embedder: str | None = None,
    dataset: dict[str, Any] | None = None,
) -> None:
    """Write `graph,label,confidence` for the graphs at `input`. Only the run's model is read.

    Args:
        dataset: Where `input` must be read otherwise than the training data was.
    """
    from gpcd.data import load_files, read_new_graphs
    from gpcd.model.stored import Model

    target = _checked_target(out)
    given = {key: value for key, value in (dataset or {}).items() if value is not None}
    checked = check_settings(load_files, {"path": input, **given}, "dataset.")
    model = Model.load(run, device)
    changes = {key: checked[key] for key in given}
    if model.reader.get("kind") in ("smiles", "sentences", "graphs"):  # a row is a graph
        changes.setdefault("invalid", "skip")
    moved = {key: value for key, value in (("parser", parser), ("embedder", embedder)) if value}
    new = read_new_graphs(input, model.reader | moved, **changes)
    probabilities = model.logits(new.graphs).softmax(1)
    _check_finite(new, probabilities)
    confidence, label = probabilities.max(1)
    cells = zip(label.tolist(), confidence.tolist(), strict=True)
    _write(target, new, _HEADER, [(model.class_names[c], round(p, 4)) for c, p in cells])


def _checked_target(out: str) -> Path:
    """Earlier predictions may be replaced, unless they have since become a table of labels."""
    from gpcd.data.files.inputs import TABLES
    from gpcd.data.files.tables import SUFFIXES

    target = checked_output(out, ",".join(_HEADER) + "\n")
    if (real := target.resolve()).is_file() and real.stem.lower() in TABLES:
        beside = (file for file in real.parent.iterdir() if file != real)
        if any(file.name.lower().endswith((*SUFFIXES, ".conllu", ".sdf")) for file in beside):
            raise UserError(f"{target} may be an input of the data beside it. Name another file.")
    return target


def _check_finite(new: "GraphDataset", probabilities: "Tensor") -> None:
    from gpcd.data.reading.categories import some

    if faulty := (~probabilities.isfinite().all(1)).nonzero().flatten().tolist():
        ids = new.graph_ids
        raise UserError(
            f"The model overflows on the graph(s) {some([ids[g] for g in faulty], 20)}: a feature "
            "or a weight is far beyond those of the training data. Correct it, or leave them out."
        )


def _write(target: Path, new: "GraphDataset", header: tuple[str, ...], rows: list[Any]) -> None:
    """A graph that could not be built keeps its row, with empty cells."""
    from gpcd.data.reading.categories import natural_order
    from gpcd.system.spreadsheet import write_csv

    lost = new.source["lost"]
    by_id = dict.fromkeys(lost, [""] * (len(header) - 1)) | dict(
        zip(new.graph_ids, rows, strict=True)
    )
    write_csv(target, header, ([name, *by_id[name]] for name in natural_order(by_id)))
    unlabelled = f"; {len(lost)} could not be built, and have no label" if lost else ""
    print(f"Labelled {len(new)} graphs in {target}{unlabelled}")


def _task(config: DictConfig) -> None:
    predict(**check_settings(predict, to_plain(config)))


def main() -> None:
    launch(_task, "predict")
