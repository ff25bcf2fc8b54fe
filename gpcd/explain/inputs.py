"""The models and graphs that can be explained."""

from pathlib import Path
from typing import Any

from gpcd.errors import UserError
from gpcd.graphs import GraphStore, Loader, PackedGraphs, pack
from gpcd.methods import Method
from gpcd.model.stored import Model


def model_of(source: Any) -> Model:
    """The model of a run's folder, a saved file, a fitted classifier or a `Model`."""
    if isinstance(source, str | Path):
        return Model.load(source)
    model = getattr(source, "model_", source)
    if not isinstance(model, Model):
        raise UserError(
            f"This {type(source).__name__} is not a trained model. Give a run's folder, a saved "
            "model, or a PartialLabelClassifier that has been fitted."
        )
    return model


def packed(graphs: Any) -> PackedGraphs:
    """One PyG `Data`, a `Batch`, a list or a data set of them, or graphs already packed."""
    if isinstance(graphs, PackedGraphs):
        return graphs
    if hasattr(graphs, "to_data_list"):
        return pack(graphs.to_data_list())
    return pack([graphs] if hasattr(graphs, "edge_stores") else graphs)


def batches(method: Method, ready: PackedGraphs) -> Loader:
    """All graphs in order, with one row for every node. The method is left in eval mode."""
    return Loader.unlabelled(GraphStore(ready, next(method.eval().parameters()).device))
