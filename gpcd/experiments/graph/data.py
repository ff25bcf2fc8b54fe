"""From a config to the graphs, splits and candidates of a run. None depends on the method."""

import hashlib
import inspect
from dataclasses import fields, replace
from typing import Any

import torch
from torch import Tensor

from gpcd.data import noise
from gpcd.data.dataset import TRAIN, UNKNOWN, GraphDataset, split_sizes
from gpcd.data.splits import SplitConfig, split_graphs, with_answered
from gpcd.data.text.embedder import embedding_on
from gpcd.ensemble.member import Problem
from gpcd.errors import UserError
from gpcd.experiments.graph.schema import FeatureConfig
from gpcd.graphs import PackedGraphs
from gpcd.labels.annotations import Annotations
from gpcd.members.adapting import fit_features
from gpcd.members.design import Design
from gpcd.members.network import GraphNetwork, Trained
from gpcd.model.pipeline import Prepared
from gpcd.settings.groups import Config, build, target_of
from gpcd.system.seeding import derive_seed, generator
from gpcd.training import Trainer

_CLEAN_DESIGN = Design(
    {"_target_": "gpcd.methods.Supervised"}, {"_target_": "gpcd.nn.ARMAEncoder"}, ["mean"]
)


class RunData(Prepared):
    def describe(self) -> dict[str, Any]:
        """For the record. Runs with equal `digest` had the same splits and candidates."""
        digest = hashlib.sha256()
        targets = (self.dataset.targets or {}).values()
        more = [part for each in targets for part in (each.y, each.candidates) if part is not None]
        for part in (self.splits, self.candidates, self.dataset.y, self.graphs.edge_ptr, *more):
            digest.update(part.numpy().tobytes())
        return {
            "graphs": len(self.graphs),
            "mean_nodes": len(self.graphs.x) / len(self.graphs),
            "mean_edges": len(self.graphs.source) / len(self.graphs),
            "classes": self.dataset.class_names,
            "features": self.features.kind,
            "splits": {
                **split_sizes(self.splits),
                "unlabelled": int((self.splits == UNKNOWN).sum()),
            },
            "source": self.dataset.source,
            "digest": digest.hexdigest()[:16],
        }


def load_dataset(config: Config, device: str | torch.device = "auto") -> GraphDataset:
    """`device` is where sentences are embedded, unless they are in the cache."""
    common = [field.name for field in fields(FeatureConfig)]
    with embedding_on(device):
        return build(config["dataset"], without=common, seed=config["seed"])


def prepare(config: Config, device: torch.device) -> RunData:
    dataset, settings, seed = load_dataset(config, device), config["dataset"], config["seed"]
    if dataset.num_classes < 2:
        raise UserError(f"There must be two classes or more; found {dataset.class_names}.")
    whole, dataset = dataset, _with_any_label(dataset)
    splits = split_graphs(dataset, generator(seed, "split"), **config["split"])
    splits = with_answered(dataset, splits, SplitConfig(**config["split"]))
    features, graphs, calling = fit_features(
        Design(config["method"], config["encoder"], []),
        dataset,
        (splits == TRAIN).nonzero().flatten(),
        *(settings[key] for key in ("features", "random_width", "standardise")),
    )
    if whole.targets:
        return RunData(whole, features, graphs, splits, torch.empty(0), calling)
    own = "given" in inspect.signature(target_of(config["noise"])).parameters
    known = dataset.y != UNKNOWN
    if not (own and dataset.candidates is not None):
        require_truth(dataset, splits, f"noise={config['noise']['name']}")

    def clean_model() -> Tensor:
        return clean_fit(dataset, graphs, splits, seed, device).logits.softmax(1)[known]

    made = build(
        config["noise"],
        y=dataset.y[known],
        num_classes=dataset.num_classes,
        generator=generator(seed, "noise"),
        given=dataset.candidates,
        clean_model=clean_model,
    ).float()
    if len(made) < len(dataset):
        made = torch.zeros(len(dataset), dataset.num_classes).index_put_((known,), made)
    return RunData(dataset, features, graphs, splits, made, calling)


def _with_any_label(dataset: GraphDataset) -> GraphDataset:
    """For the split: a graph counts as labelled, or as having a true label, if any target has."""
    if not dataset.targets:
        return dataset
    each = dataset.targets.values()
    y = torch.stack([target.y for target in each]).amax(0).clamp_max(1)
    voted = [target.candidates.any(1) for target in each if target.candidates is not None]
    labelled = torch.stack(voted).any(0) if voted else y >= 0
    candidates = torch.eye(2)[y.clamp_min(0)] * labelled[:, None]
    answers = [target.reviewed for target in each if target.reviewed is not None]
    reviewed = torch.stack(answers).amax(0) if answers else None
    return replace(dataset, class_names=["", ""], y=y, candidates=candidates, reviewed=reviewed)


def require_truth(dataset: GraphDataset, splits: Tensor, user: str) -> None:
    lacking = int((dataset.y[splits == TRAIN] == UNKNOWN).sum())
    if lacking:
        raise UserError(
            f"{user} needs the true label of every training graph, and {lacking} have none. "
            "Leave it out, or complete the true labels."
        )


def true_candidates(dataset: GraphDataset) -> Tensor:
    """One-hot true labels `[G, D]`, and zeros where there is none."""
    return noise.none(dataset.y + 1, dataset.num_classes + 1)[:, 1:]


def clean_fit(
    dataset: GraphDataset, graphs: PackedGraphs, splits: Tensor, seed: int, device: torch.device
) -> Trained:
    """A short, fixed training on true labels, for instance noise and for oracles."""
    labels = Annotations.of(true_candidates(dataset).float())
    problem = Problem.of(labels, splits, derive_seed(seed, "clean model"))
    trainer = Trainer(epochs=5, lr="auto", selection="last", deterministic=True, progress=False)
    return GraphNetwork(_CLEAN_DESIGN, trainer, device).train(graphs, problem)
