"""Label new graphs, or the nodes of a graph, with a finished run."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from annotated_types import Gt, Lt
from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.outputs import checked_output
from gpcd.settings.checks import check_settings

if TYPE_CHECKING:
    from torch import Tensor

    from gpcd.ensemble.sets import Conformal


class _Predicted(NamedTuple):
    """`probabilities` `[n, D]` of the `ids`. `lost` has the ids of what could not be built."""

    ids: list[str]
    class_names: list[str]
    probabilities: "Tensor"
    conformal: "Conformal | None"
    apart: "Tensor | None" = None
    lost: Sequence[str] = ()
    unit: str = "graph"


def predict(
    run: str,
    input: str,  # noqa: A002
    out: str,
    device: str = "auto",
    parser: str | None = None,
    embedder: str | None = None,
    dataset: dict[str, Any] | None = None,
    details: bool = False,
    coverage: Annotated[float, Gt(0), Lt(1)] = 0.9,
    same_nodes: bool | None = None,
    trusted: Sequence[str] = (),
) -> None:
    """Write `graph,label,confidence` for the graphs at `input`. Only the run's model is read.

    Args:
        dataset: Where `input` must be read otherwise than the training data was.
        details: Write a column for each class instead, and the prediction `set` for `coverage`.
        same_nodes: For nodes: whether those with the labelled nodes' ids are those nodes.
        trusted: The types from outside scikit-learn that the model's classifiers may hold.
    """
    from gpcd.data import load_files, read_new_graphs
    from gpcd.data.text.embedder import embedding_on
    from gpcd.experiments.node.predicting import predict_nodes
    from gpcd.members.committee import Own
    from gpcd.model.nodes import holds_nodes
    from gpcd.model.stored import Model

    given = {key: value for key, value in (dataset or {}).items() if value is not None}
    checked = check_settings(load_files, {"path": input, **given}, "dataset.")
    changes = {key: checked[key] for key in given}
    target, own = _checked_target(out), Own(trusted=trusted)
    if holds_nodes(run):
        predicted = _Predicted(
            *predict_nodes(run, input, same_nodes, device, own, **changes), unit="node"
        )
    else:
        model = Model.load(run, device, own)
        if model.reader.get("kind") in ("smiles", "sentences", "graphs"):  # a row is a graph
            changes.setdefault("invalid", "skip")
        moved = {key: value for key, value in (("parser", parser), ("embedder", embedder)) if value}
        moved |= {"parser_identity": ""} if parser else {}  # the user vouches for it
        with embedding_on(device):
            new = read_new_graphs(input, model.reader | moved, **changes)
        probabilities, lost = model.logits(new.graphs).softmax(1), new.source["lost"]
        predicted = _Predicted(
            new.graph_ids, model.class_names, probabilities, model.ensemble.conformal, lost=lost
        )
    _check_finite(predicted)
    _write(target, predicted, *(_details(predicted, coverage) if details else _labels(predicted)))


def _checked_target(out: str) -> Path:
    """Earlier predictions may be replaced, unless they have since become a table of labels."""
    from gpcd.data.files.inputs import TABLES
    from gpcd.data.files.tables import SUFFIXES

    target = checked_output(out)
    if (real := target.resolve()).is_file() and real.stem.lower() in TABLES:
        beside = (file for file in real.parent.iterdir() if file != real)
        if any(file.name.lower().endswith((*SUFFIXES, ".conllu", ".sdf")) for file in beside):
            raise UserError(f"{target} may be an input of the data beside it. Name another file.")
    return target


def _check_finite(predicted: _Predicted) -> None:
    from gpcd.data.reading.categories import some

    if faulty := (~predicted.probabilities.isfinite().all(1)).nonzero().flatten().tolist():
        named = some([predicted.ids[row] for row in faulty], 20)
        raise UserError(
            f"The model overflows on the {predicted.unit}(s) {named}: a feature or a weight is far "
            "beyond those of the training data. Correct it, or leave them out."
        )


def _labels(predicted: _Predicted) -> tuple[list[str], list[Any]]:
    confidence, label = predicted.probabilities.max(1)
    cells = zip(label.tolist(), confidence.tolist(), strict=True)
    return ["label", "confidence"], [(predicted.class_names[c], round(p, 4)) for c, p in cells]


def _details(predicted: _Predicted, coverage: float) -> tuple[list[str], list[Any]]:
    from gpcd.system.spreadsheet import probability_cells

    _, names, probabilities, conformal, apart, *_ = predicted
    if conformal is None:
        warnings.warn(
            "This model has no calibration for prediction sets, so `set` stays empty. Train it "
            "again, with validation graphs or folds.",
            stacklevel=2,
        )
    sets = (
        probabilities < 0 if conformal is None else conformal.sets(probabilities, coverage, apart)
    )
    return [*names, "set"], probability_cells(names, probabilities, sets)


def _write(target: Path, predicted: _Predicted, columns: list[str], cells: list[Any]) -> None:
    """A graph that could not be built keeps its row, with empty cells."""
    from gpcd.data.reading.categories import natural_order
    from gpcd.system.spreadsheet import write_csv

    ids, lost, unit = predicted.ids, predicted.lost, predicted.unit
    rows = dict.fromkeys(lost, ("",) * len(columns)) | dict(zip(ids, cells, strict=True))
    order = natural_order(rows) if lost else ids
    write_csv(target, [unit, *columns], ([name, *rows[name]] for name in order))
    unlabelled = f"; {len(lost)} could not be built, and have no label" if lost else ""
    print(f"Labelled {len(ids)} {unit}s in {target}{unlabelled}")


def _task(config: DictConfig) -> None:
    predict(**check_settings(predict, to_plain(config)))


def main() -> None:
    launch(_task, "predict")
