"""A check for plug-ins: encoders, readouts, methods, and members of a committee."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor, nn

from gpcd.estimators.graphs import PartialLabelClassifier
from gpcd.estimators.nodes import NodeClassifier
from gpcd.graphs import Loader
from gpcd.members.design import store_for
from gpcd.members.folded import FoldModels
from gpcd.members.node_network import FittedNetwork

_CLASSES, _FEATURES, _TOLERANCE = 3, 4, 1e-3


def check_plugin(estimator: PartialLabelClassifier | NodeClassifier, data: Any = None) -> None:
    """Train a copy of the estimator briefly, and raise an `AssertionError` at the first fault.

    - Shapes: there is a row of finite probabilities for each item.
    - Gradients: they are finite, and reach the first layer of the network.
    - Independence: a graph gets the same alone as in a batch, and the same each time.
    - Saving: a loaded model gives the same.

    Args:
        estimator: Set up with your plug-in. It stays as it is.
        data: What `fit` takes. By default there are small graphs with 4 features and 3 classes.

    Examples:
        >>> check_plugin(PartialLabelClassifier("cc", encoder="gcn", committee="none"))
    """
    model, nodes = clone(estimator), isinstance(estimator, NodeClassifier)
    if not nodes:
        model.set_params(epochs=2)
    if data is None:
        data = _one_graph() if nodes else _small_graphs()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = model.fit(data).predict_proba(data)
    shape = (data.num_nodes if nodes else len(data), len(model.classes_))
    _require(
        found.shape == shape and np.isfinite(found).all(), f"The output is not finite {shape}."
    )
    for module, forward in _node_networks(model, data) if nodes else _encoders(model, data):
        _check_gradients(module, forward)
    _require_same(found, model.predict_proba(data), "Predicting twice gives different results.")
    if not nodes:
        alone = np.concatenate([model.predict_proba(data[i : i + 1]) for i in range(8)])
        _require_same(found[:8], alone, "A graph's result depends on the others in its batch.")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.pt")
        modules = estimator._described()[1]
        loaded = type(model).load(path, model.device, modules=modules, trusted=True)
    fault = "A loaded model gives other results. Keep all that is learned in parameters or buffers."
    _require_same(found, loaded.predict_proba(data), fault)


def _encoders(model: PartialLabelClassifier, data: Any) -> list[Any]:
    if model.model_.networks is None:
        return []
    method = model.model_.method
    graphs = model.model_.features.apply(model._graphs(data))
    batch = next(iter(Loader.unlabelled(store_for(method, graphs, model.model_.device))))
    return [(method.network.encoder, lambda: method(batch))]


def _node_networks(model: NodeClassifier, data: Any) -> list[Any]:
    stored = model.model_
    inputs = stored.inputs(*model._placed(data, True))
    fitted = [m.models[0] for m in stored.ensemble.members.values() if isinstance(m, FoldModels)]
    return [
        (each.module, lambda n=each: n.blueprint.bound(n.module, inputs, n.device)(True))
        for each in fitted
        if isinstance(each, FittedNetwork)
    ]


def _check_gradients(module: nn.Module, forward: Callable[[], Tensor]) -> None:
    called = list[nn.Module]()
    hooks = [
        part.register_forward_hook(lambda m, *_: called.append(m)) for part in module.modules()
    ]
    output = forward()
    for hook in hooks:
        hook.remove()
    layers = ([p for p in part.parameters() if p.requires_grad] for part in (*called, module))
    if not (first := next(filter(None, layers), None)):
        return  # it is frozen
    cut = "No gradient reaches the network's first layer. Look for detach() or no_grad()."
    _require(output.requires_grad, cut)
    gradients = torch.autograd.grad(output.square().sum(), first, allow_unused=True)
    _require(any(g is not None for g in gradients), cut)
    _require(all(g is None or g.isfinite().all() for g in gradients), "A gradient is not finite.")


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _require_same(first: Any, second: Any, fault: str) -> None:
    _require(np.allclose(first, second, rtol=0, atol=_TOLERANCE), fault)


def _small_graphs() -> list[Any]:
    """Paths of 1 to 7 nodes."""
    from torch_geometric.data import Data

    random, graphs = torch.Generator().manual_seed(0), []
    for position in range(48):
        size, label = 1 + position % 7, position % _CLASSES
        path = torch.stack([torch.arange(size - 1), torch.arange(1, size)])
        x = torch.randn(size, _FEATURES, generator=random) + 2 * torch.eye(_FEATURES)[label]
        edges, candidates = torch.cat([path, path.flip(0)], 1), torch.eye(_CLASSES)[[label]]
        graphs.append(Data(x, edges, candidates=candidates))
    return graphs


def _one_graph() -> Any:
    from torch_geometric.data import Batch, Data

    joined = Batch.from_data_list(_small_graphs()[:18])
    return Data(joined.x, joined.edge_index, candidates=joined.candidates[joined.batch])
