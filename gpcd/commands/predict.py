"""Label new graphs, or the nodes of a graph, with a finished run."""

import warnings
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from annotated_types import Gt, Lt
from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.outputs import checked_output
from gpcd.settings.checks import check_settings

if TYPE_CHECKING:
    from torch import Tensor

    from gpcd.data.listing import Listing
    from gpcd.ensemble.sets import Conformal


class _Predicted(NamedTuple):
    """`probabilities` `[n, D]` of the items of the `listing`."""

    listing: "Listing"
    class_names: list[str]
    probabilities: "Tensor"
    conformal: "Conformal | None"
    apart: "Tensor | None" = None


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
    keep: list[str] | Literal["all"] | None = None,
) -> None:
    """Write `graph,label,confidence` for each row of `input`. Only the run's model is read.

    With several targets, each has those columns, as `TARGET` and `TARGET.confidence`.

    Args:
        dataset: Where `input` must be read otherwise than the training data was.
        details: Write a column for each class instead, and the prediction `set` for `coverage`.
        same_nodes: For nodes: whether those with the labelled nodes' ids are those nodes.
        trusted: The types from outside scikit-learn that the model's classifiers may hold.
        keep: Columns of `input` to copy. By default those that look like ids.
    """
    from gpcd.data import load_files, read_new_graphs
    from gpcd.data.text.embedder import embedding_on
    from gpcd.experiments.node.predicting import predict_nodes
    from gpcd.members.committee import Own
    from gpcd.model.nodes import holds_nodes
    from gpcd.model.targets import load_models

    given = {key: value for key, value in (dataset or {}).items() if value is not None}
    checked = check_settings(load_files, {"path": input, **given}, "dataset.")
    changes = {key: checked[key] for key in given}
    target, own = _checked_target(out), Own(trusted=trusted)
    if holds_nodes(run):
        nodes = predict_nodes(run, input, same_nodes, device, own, **changes)
        unit, targets = "node", {"": _Predicted(*nodes)}
    else:
        models = load_models(run, device, own)
        if (reader := next(iter(models.values())).reader).get("kind") in (
            "smiles",
            "sentences",
            "graphs",
        ):
            changes.setdefault("invalid", "skip")  # since a row is a graph
        moved = {key: value for key, value in (("parser", parser), ("embedder", embedder)) if value}
        moved |= {"parser_identity": ""} if parser else {}  # the user vouches for it
        with embedding_on(device):
            new = read_new_graphs(input, reader | moved, **changes)
        assert new.listing is not None
        new.listing.kept(keep)  # which checks the names
        ready, unit = next(iter(models.values())).features.apply(new.graphs), "graph"
        targets = {
            name: _Predicted(
                new.listing,
                m.class_names,
                m.ensemble.logits(ready).softmax(1),
                m.ensemble.conformal,
            )
            for name, m in models.items()
        }
    header, parts = list[str](), []
    for name, predicted in targets.items():
        _check_finite(predicted, unit)
        columns, cells = _details(predicted, coverage) if details else _labels(predicted)
        header += [
            f"{name}.{column}".removesuffix(".label") if name else column for column in columns
        ]
        parts.append(cells)
    listing = predicted.listing
    listing.write(target, unit, header, [[*chain(*row)] for row in zip(*parts, strict=True)], keep)
    lost = int((listing.items < 0).sum())
    unlabelled = f"; {lost} could not be built, and have no label" * bool(lost)
    print(f"Labelled {len(listing.ids) - lost} {unit}s in {target}{unlabelled}")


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


def _check_finite(predicted: _Predicted, unit: str) -> None:
    from gpcd.data.reading.categories import some

    if faulty := (~predicted.probabilities.isfinite().all(1)).nonzero().flatten().tolist():
        ids = dict(zip(predicted.listing.items.tolist(), predicted.listing.ids, strict=True))
        named = some([ids[item] for item in faulty], 20)
        raise UserError(
            f"The model overflows on the {unit}(s) {named}: a feature or a weight is far "
            "beyond those of the training data. Correct it, or leave them out."
        )


def _labels(predicted: _Predicted) -> tuple[list[str], list[Any]]:
    from gpcd.system.spreadsheet import label_cells

    return ["label", "confidence"], label_cells(predicted.class_names, predicted.probabilities)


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


def _task(config: DictConfig) -> None:
    predict(**check_settings(predict, to_plain(config)))


def main() -> None:
    launch(_task, "predict")
