"""Node classification from doubtful labels on a doubtful graph, with scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from gpcd.data.conversion import weight_of
from gpcd.data.dataset import unknown_labels
from gpcd.data.frames import read_labels
from gpcd.data.nodes import NodeDataset
from gpcd.errors import UserError
from gpcd.estimators.base import (
    Answers,
    Classifier,
    State,
    check_classes,
    group_numbers,
)
from gpcd.labels.annotations import Annotations
from gpcd.members.committee import NODE_MEMBERS, NodeCommittee, Own, checked_committee
from gpcd.members.estimator import Trusted
from gpcd.model.nodes import Graph, StoredNodes, fit_nodes, read_node_model
from gpcd.model.recognising import fingerprint, fitted_places
from gpcd.settings import Natural
from gpcd.settings.checks import check_settings


class NodeClassifier(Classifier):
    """Learns from one PyG graph whose `candidates` `[N, D]` count each node's votes per class.

    An unlabelled node has zeros. `Data.y` is never read. `x` may be dense, sparse or absent, and
    `edge_weight` or `weight` is used; edges count both ways.

    Args:
        committee: `auto` blends a linear model with a forest and a network, where those help. A
            list names the members: `cheap` (the first two), `propagation`, `forest`, `network`,
            your own GNN, and any classifiers of scikit-learn. See docs/own-models.md.
        classes: The D class names, in the order of the columns of `candidates`. By default classes
            count from 0.
        ordinal: Whether the classes are ordered, like ratings. Unless they are numbers, give
            `classes` in order.
        dataset_settings: How to read votes: the `dataset` keys of the command, such as `columns`.
        random_state: The seed of the folds, or None for a new one each time.
        device: Where networks train. All else runs on the CPU.

    Attributes:
        classes_: The sorted classes, which is the order of the columns of `predict_proba`.
        choices_: The share of wrong labels, the members' weights, and their settings.
        doubted_edges_: A DataFrame `source,target,doubt,kept`, most doubtful first.
        trust_: `[N]`; the mean plausibility of each node's edges, NaN without any.
        review_queue_: The voted nodes without an answer, the most useful to answer first.
        label_issues_: A DataFrame `node,given,suggested,error_probability`, most suspect first.
        annotators_: After `fit(votes=)`, a DataFrame like `annotators.csv`; otherwise None.

    Examples:
        >>> import networkx as nx
        >>> graph = nx.planted_partition_graph(2, 40, 0.3, 0.02, seed=0)  # two communities
        >>> labels = [node // 40 if node % 2 else None for node in graph]  # half have a label
        >>> data = torch.ones(80, 1), nx.to_scipy_sparse_array(graph)
        >>> NodeClassifier().fit(data, labels).predict(data)[[0, 78]].tolist()
        [0, 1]
    """

    model_: StoredNodes
    _unit = "node"

    def __init__(
        self,
        *,
        committee: NodeCommittee = "auto",
        classes: Sequence[Any] | np.ndarray[Any, Any] | None = None,
        ordinal: bool = False,
        dataset_settings: Mapping[str, Any] | None = None,
        random_state: Natural | np.random.RandomState | None = 0,
        device: str | torch.device = "auto",
    ) -> None:
        self.committee, self.device, self.dataset_settings = committee, device, dataset_settings
        self.classes, self.ordinal, self.random_state = classes, ordinal, random_state

    def fit(
        self,
        data: Any,
        y: Any = None,
        *,
        votes: pd.DataFrame | None = None,
        reviewed: Answers = None,
        groups: Any = None,
    ) -> Self:
        """Learn from the nodes that have candidates.

        Args:
            data: A PyG graph, or a pair of features and edges. Features may be an array, a sparse
                matrix or a data frame; edges a sparse adjacency matrix, or pairs of positions.
            y: One label a node, or None where there is none; or a matrix `[N, D]` of candidates.
                It is read only if there are no `data.candidates` and no `votes`.
            votes: In place of `data.candidates`: `node` (a position), `annotator` and `label`,
                and perhaps `rank`.
            reviewed: An expert's final answers, by the node's position.
            groups: A name or number for each node. The nodes of one group are held out together.
        """
        check_settings(NodeClassifier, self.get_params())
        graph = _graph(data := _as_data(data))
        labels, classes = self._labels(data, len(graph.x), y, votes, reviewed)
        if (extra := getattr(data, "edge_attr", None)) is not None and extra.numel():
            weight = graph.edge_weight
            if weight is None or not torch.equal(extra.detach().cpu().flatten(), weight):
                raise UserError(
                    "NodeClassifier cannot use data.edge_attr. If it holds weights, set "
                    "data.edge_weight = data.edge_attr.flatten(); if not, del data.edge_attr."
                )
        tied = group_numbers(groups, torch.arange(len(graph.x)))
        given, modules = self._described()
        committee = checked_committee(given["committee"], NODE_MEMBERS)
        model, plausibility = fit_nodes(
            graph,
            labels,
            self._seed(),
            groups=tied,
            committee=committee,
            modules=modules,
            device=self.device,
        )
        about = {
            "classes": classes,
            **fingerprint(model, graph.x),
            "weighted": graph.edge_weight is not None and bool((graph.edge_weight != 1).any()),
            "doubted": plausibility.doubted_edges(),
            "trust": plausibility.trust(),
        }
        return self._set_model(model, about)

    def predict_proba(self, data: Any, *, same_nodes: bool | None = None) -> NDArray[np.float32]:
        """`[N, D]`, from features, edges and the labels of the other nodes that were fitted on.

        Args:
            data: It may have grown: new nodes come after the fitted ones, and edges may be any.
            same_nodes: Whether it starts with the fitted nodes. By default it must, and their
                features must be near the old ones. False predicts another graph, without labels.
        """
        graph, places = self._placed(data, same_nodes)
        return self.model_.logits(graph, places).softmax(1).numpy()[:, self._order]

    def predict(self, data: Any, *, same_nodes: bool | None = None) -> NDArray[Any]:
        """Each node's likeliest class, `[N]`, judged without its own candidates.

        Args:
            data: The graph, as for `predict_proba`.
            same_nodes: As for `predict_proba`.
        """
        return self._likeliest(self.predict_proba(data, same_nodes=same_nodes))

    def predict_set(
        self, data: Any, coverage: float = 0.9, *, same_nodes: bool | None = None
    ) -> NDArray[np.bool_]:
        """`[N, D]`: sets of classes that hold the true one for about `coverage` of the nodes.

        Args:
            data: The graph, as for `predict_proba`.
            coverage: The share of the sets that should hold the true class.
            same_nodes: As for `predict_proba`.
        """
        graph, places = self._placed(data, same_nodes)
        probabilities = self.model_.logits(graph, places).softmax(1)
        sets = self.model_.ensemble.sets(probabilities, coverage, graph.apart(places))
        return sets.numpy()[:, self._order]

    def resolve_proba(self, data: Any, *, same_nodes: bool | None = None) -> NDArray[np.float32]:
        """`[N, D]`, from each node's prediction together with its own candidates or votes.

        Args:
            data: The graph, as for `predict_proba`.
            same_nodes: As for `predict_proba`.
        """
        graph, places = self._placed(data, same_nodes)
        candidates = _candidates(data, *(shape := (len(graph.x), len(self.classes_))))
        labels = Annotations.of(torch.zeros(shape) if candidates is None else candidates)
        return self.model_.resolve(graph, places, labels).numpy()[:, self._order]

    def resolve(self, data: Any, *, same_nodes: bool | None = None) -> NDArray[Any]:
        """The likeliest true label of each node, given its candidates, `[N]`.

        Args:
            data: The graph, as for `predict_proba`.
            same_nodes: As for `predict_proba`.
        """
        return self._likeliest(self.resolve_proba(data, same_nodes=same_nodes))

    @classmethod
    def load(
        cls,
        path: str | Path,
        device: str | torch.device = "auto",
        *,
        modules: Sequence[nn.Module] = (),
        trusted: Trusted = (),
    ) -> Self:
        """Load what `save` wrote, the node classifier in a run's folder, or a pickled one.

        A pickle is read as data: nothing that it names is imported or called.

        Args:
            path: The file, or a run's folder.
            device: Where its networks run.
            modules: The networks that were given as instances, built anew.
            trusted: The names of the types from outside scikit-learn that its classifiers may hold.
        """
        about, own = (state := read_node_model(path))["about"], Own(modules, trusted)
        settings = about.get("settings", {"classes": about["classes"]})
        return cls(device=device)._restore(state, own)._with_settings(settings, own)

    def _restore(self, state: State, own: Own) -> Self:
        return self._set_model(StoredNodes.from_state(state, self.device, own), state["about"])

    def _set_model(self, model: StoredNodes, about: State) -> Self:
        labels = model.ensemble.labels
        self.choices_ = model.choices | {"error_rate": labels.error_rate}
        self.annotators_ = labels.annotators and labels.annotators.table()
        if "trust" in about:  # a run has these in its other files
            self.doubted_edges_ = pd.DataFrame({k: v.numpy() for k, v in about["doubted"].items()})
            self.trust_ = about["trust"].numpy()
        return super()._set_model(model, about)

    def _placed(self, data: Any, same_nodes: bool | None) -> tuple[Graph, Tensor]:
        """The graph in `data`, and the places of the fitted nodes in it."""
        check_is_fitted(self)
        model, weighted = self.model_, self._about.get("weighted")
        model.check(graph := _graph(_as_data(data), any_weight=bool(weighted)))
        if weighted and graph.edge_weight is None and graph.edge_index.numel():
            raise UserError("The model was fitted on weighted edges. Set data.edge_weight.")
        places = model.known.nodes.where(model.known.nodes < len(graph.x), -1)
        return graph, fitted_places(model, self._about, graph.x, places, same_nodes)

    def _labels(
        self, data: Any, size: int, y: Any, votes: Any, reviewed: Answers
    ) -> tuple[Annotations, list[Any]]:
        classes = None if self.classes is None else np.asarray(self.classes).tolist()
        candidates = _candidates(data, size, classes and len(classes))
        if candidates is not None and (candidates.any() or (votes is None and y is None)):
            if votes is not None:
                raise UserError("Give either data.candidates or votes, not both.")
            labels, classes = Annotations.of(candidates), classes or list(range(candidates.size(1)))
        elif votes is not None or y is not None:
            labels, classes = self._given_labels(data, size, y, votes, classes)
        else:
            raise UserError(
                "data has no `candidates`. Give it a [nodes, classes] tensor of votes, with zeros "
                "for unlabelled nodes, or pass y or votes. `data.y` is never read."
            )
        check_classes(classes)
        answers = labels.answers
        if reviewed is not None and len(reviewed):
            answers = read_labels(range(size), None, reviewed, classes)[1].answers
        return self._as_ratings(
            Annotations.of(labels.candidates, labels.signed, answers), classes
        ), classes


def _as_data(data: Any) -> Any:
    """Features alone, or a pair of features and edges, as PyG has them."""
    if hasattr(data, "edge_index") or isinstance(data, list):
        return data
    from torch_geometric.data import Data

    x, edges = data if isinstance(data, tuple) else (data, torch.empty(2, 0).long())
    if scipy.sparse.issparse(edges):
        entries = scipy.sparse.coo_array(edges)
        return Data(
            x,
            torch.tensor(np.stack(entries.coords)).long(),
            edge_weight=torch.tensor(entries.data).float(),
        )
    edges = edges if isinstance(edges, Tensor) else torch.tensor(np.asarray(edges))
    return Data(x, edges if len(edges) == 2 else edges.T)


def _tensor(x: Any) -> Tensor:
    if scipy.sparse.issparse(x):
        entries = scipy.sparse.coo_array(x, dtype=np.float32)
        parts: Any = np.stack(entries.coords), entries.data, entries.shape
        return torch.sparse_coo_tensor(*parts, check_invariants=True).coalesce()
    if isinstance(x, pd.DataFrame):
        if texts := list(x.select_dtypes(exclude=["number", "bool"])):
            raise UserError(
                f"The columns {texts} are no numbers. Encode them, as get_dummies does."
            )
        x = x.to_numpy(np.float32, copy=True)
    return torch.as_tensor(x).detach().cpu()


def _graph(data: Any, *, any_weight: bool = True) -> Graph:
    edges, x, weight = (getattr(data, key, None) for key in ("edge_index", "x", "edge_weight"))
    if not isinstance(edges, Tensor) or edges.is_floating_point():
        raise UserError(
            "data must be one torch_geometric.data.Data, whose edge_index is a [2, edges] tensor "
            "of whole numbers. For a list of graphs, use PartialLabelClassifier."
        )
    if x is None:
        rows = getattr(data, "candidates", None)
        x = torch.ones(data.num_nodes if rows is None else len(rows))
    x = _tensor(x)
    x = x[:, None] if x.dim() == 1 else x if x.layout == torch.strided else x.to_sparse_coo()
    weight = weight_of(data) if any_weight else weight
    weight = None if weight is None else torch.as_tensor(weight).detach().cpu()
    NodeDataset(x, edges.cpu(), unknown_labels(len(x)), ["", ""], weight)  # which checks them
    return Graph(x, edges.cpu(), weight)


def _candidates(data: Any, size: int, classes: int | None) -> Tensor | None:
    if (given := getattr(data, "candidates", None)) is None:
        return None
    votes = torch.as_tensor(given).detach().cpu().to_dense().float()
    if votes.dim() != 2 or votes.shape != (size, classes or votes.size(1)):
        raise UserError(
            f"data.candidates has shape {list(votes.shape)}, not [{size}, {classes or 'classes'}]. "
            "Give each node a row of votes per class, with zeros if it is unlabelled."
        )
    if len(bad := (~(votes.isfinite() & (votes >= 0)).all(1)).nonzero()):
        raise UserError(
            f"Node {int(bad[0])} has candidates={votes[int(bad[0])].tolist()}. They are votes per "
            "class: finite and not negative."
        )
    return votes
