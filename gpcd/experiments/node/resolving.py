"""The node classifier's part of a run: the labels that it gets, and the files that it leaves."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.nodes import NodeDataset
from gpcd.ensemble.items import Items
from gpcd.errors import UserError
from gpcd.experiments.resolution import resolution_scores, set_scores, write_run
from gpcd.labels.annotations import Annotations
from gpcd.members.plausibility import Plausibility
from gpcd.metrics import class_balanced
from gpcd.model.nodes import NODE_MODEL, Graph, StoredNodes, fit_nodes
from gpcd.model.recognising import fingerprint
from gpcd.review import audited
from gpcd.settings.groups import Config, build
from gpcd.system.seeding import derive_seed, generator
from gpcd.system.spreadsheet import write_csv
from gpcd.system.storage import write_tensors


def with_noise(dataset: NodeDataset, splits: Tensor, noise: Config, seed: int) -> NodeDataset:
    """A copy whose training and validation nodes have simulated candidates, and no others."""
    used = (splits == TRAIN) | (splits == VAL)
    if lacking := int((dataset.y[used] == UNKNOWN).sum()):
        raise UserError(
            f"noise={noise['name']} needs the true label of every training and validation node, "
            f"and {lacking} have none. Leave it out, or complete the true labels."
        )
    made = build(
        noise,
        y=dataset.y[used],
        num_classes=dataset.num_classes,
        generator=generator(seed, "noise"),
    )
    candidates = torch.zeros(len(dataset), dataset.num_classes).index_put_((used,), made.float())
    return replace(dataset, candidates=candidates, votes=None)


@dataclass(frozen=True)
class NodeFit:
    """A node classifier that has learned from the labels of a data set's `used` nodes, `[N]`."""

    dataset: NodeDataset
    used: Tensor
    model: StoredNodes
    plausibility: Plausibility

    @classmethod
    def of(cls, dataset: NodeDataset, used: Tensor, config: Config) -> Self:
        """The votes and answers of other nodes only resolve labels. True labels never do."""
        candidates, answers = dataset.candidates, dataset.reviewed
        if candidates is None:
            given = used | (dataset.source.get("kind") == "files")
            labels = dataset.y.where(given, UNKNOWN)
            candidates = (labels[:, None] == torch.arange(dataset.num_classes)).float()
            if answers is not None:  # a node that has only an answer is no test node
                used = used | (answers != UNKNOWN) & (dataset.y == UNKNOWN)
        sampled = None if answers is None else audited(dataset.node_ids, candidates.any(1), answers)
        annotations = Annotations.of(candidates, dataset.votes, answers, sampled)
        graph = Graph(dataset.x, dataset.edge_index, dataset.edge_weight)
        seed, settings = (
            derive_seed(config["seed"], "nodes"),
            {k: config[k] for k in ("committee", "device")},
        )
        fit = fit_nodes(graph, annotations, seed, used=used, groups=dataset.groups, **settings)
        return cls(dataset, used, *fit)

    @property
    def items(self) -> Items:
        return self.model.ensemble.updatable

    @property
    def apart(self) -> Tensor:
        return Graph(self.dataset.x, self.dataset.edge_index).apart(self.model.known.nodes)

    def scores(self, splits: Tensor, coverage: float) -> dict[str, Any]:
        """Against true labels: the resolved labels beside the majority vote, and the sets."""
        y, ensemble, test = self.dataset.y, self.model.ensemble, splits == TEST
        logits = self.items.logits[test]
        doubtful = self.used & (self.dataset.candidates is not None)
        return {
            "test_auc": class_balanced(logits, y[test])["auc"],
            "resolved": resolution_scores(ensemble, y, doubtful, "node"),
            "sets": set_scores(ensemble, logits, y[test], coverage, self.apart[test]) or None,
        }

    def write(self, folder: Path, coverage: float) -> dict[str, Any]:
        """Write the model, the doubted edges and the resolved labels. Returns the review."""
        dataset, model, ids = self.dataset, self.model, self.dataset.node_ids
        about = fingerprint(model, dataset.x) | {
            "classes": dataset.class_names,
            "ids": [ids[node] for node in model.known.nodes.tolist()],
            "reader": dataset.reader,
        }
        write_tensors(folder / NODE_MODEL, model.state() | {"about": about})
        doubted = self.plausibility.doubted_edges()
        edges = zip(*(values.tolist() for values in doubted.values()), strict=True)
        rows = ((ids[i], ids[j], round(doubt, 4), kept) for i, j, doubt, kept in edges)
        write_csv(folder / "doubted_edges.csv", list(doubted), rows)
        trust = ("" if math.isnan(t) else round(t, 4) for t in self.plausibility.trust().tolist())
        write_csv(folder / "trust.csv", ("node", "trust"), zip(ids, trust, strict=True))
        return write_run(folder, model.ensemble, dataset, self.items.logits, coverage, self.apart)
