"""What a node run writes besides its record."""

from pathlib import Path

from torch import Tensor

from gpcd.cgi import Trusted
from gpcd.data.dataset import SPLIT_NAMES
from gpcd.data.files.report import write_skipped
from gpcd.data.nodes import NodeDataset
from gpcd.experiments.node.methods import Predictions
from gpcd.records.record import FORMAT_VERSION, NODES, write_ids
from gpcd.system.spreadsheet import write_csv
from gpcd.system.storage import write_arrays, write_tensors


def write_outputs(folder: Path, dataset: NodeDataset, splits: Tensor, outcome: Predictions) -> None:
    """Write `nodes.npz`, a network's `predictions.csv` and `model.pt`, and CGI's `chooser.npz`."""
    labels = {name: values.cpu() for name, values in outcome.labels.items()}
    tensors = {
        **{name: values.cpu() for name, values in outcome.arrays.items()},
        "choice": labels.get("cgi", next(iter(labels.values()))),
        "labels": dataset.y,
        **{f"{name}_mask": splits == part for part, name in SPLIT_NAMES.items()},
        **{f"predicted_{name}": values for name, values in labels.items()},
    }
    arrays = {name: values.numpy() for name, values in tensors.items()}
    write_arrays(folder / NODES, {"format_version": FORMAT_VERSION, **arrays})
    write_ids(folder, dataset.node_ids)
    write_skipped(folder, dataset.source)
    if outcome.model is None:
        return
    if (answers := dataset.reviewed) is not None:
        tensors["choice"] = answers.where(answers >= 0, tensors["choice"])
    _write_predictions(folder / "predictions.csv", dataset, splits, tensors)
    weights = {name: values.cpu() for name, values in outcome.model.state_dict().items()}
    write_tensors(folder / "model.pt", {"format_version": FORMAT_VERSION, "weights": weights})
    if outcome.inference is not None:
        outcome.inference.save(folder / "chooser.npz")


def _write_predictions(
    path: Path, dataset: NodeDataset, splits: Tensor, arrays: dict[str, Tensor]
) -> None:
    def classes(key: str) -> list[str]:
        return [dataset.class_names[label] for label in arrays[key].tolist()]

    def numbers(values: Tensor) -> list[float]:
        return [float(f"{value:.4g}") for value in values.flatten().tolist()]

    confidence, original = arrays["original"].max(1, keepdim=True)
    columns: dict[str, list[str] | list[float]] = {
        "node": dataset.node_ids,
        "label": classes("choice"),
        "split": [SPLIT_NAMES.get(part, "") for part in splits.tolist()],
        "original": classes("predicted_original"),
        "original_confidence": numbers(confidence),
    }
    if "isolated" in arrays:
        columns |= {
            "isolated": classes("predicted_self"),
            "isolated_confidence": numbers(arrays["isolated"].amax(1)),
            "effect": numbers(arrays["effect"].gather(1, original)),
            "uncertainty": numbers(arrays["uncertainty"]),
            "trusted": [Trusted(value).name.lower() for value in arrays["trusted"].tolist()],
        }
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
