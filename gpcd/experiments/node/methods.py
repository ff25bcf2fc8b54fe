"""The methods of a node run. They see training and validation labels, and no others."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from gpcd.cgi import (
    CausalInference,
    ChoiceModel,
    Evidence,
    Prediction,
    StackedChooser,
    intervene,
    masked_forward,
    train_model,
)
from gpcd.data.dataset import TRAIN, UNKNOWN, VAL
from gpcd.data.nodes import NodeDataset
from gpcd.errors import UserError
from gpcd.experiments.node.config import comparisons, uses_edges
from gpcd.experiments.node.controls import correct_and_smooth, tuned_label_propagation
from gpcd.members.node_network import CLASS_KEYS, FEATURE_KEYS
from gpcd.settings.groups import Config, build
from gpcd.system.seeding import derive_seed


@dataclass
class Predictions:
    """The network if any, each method's labels `[N]`, and the arrays to store beside them."""

    model: nn.Module | None
    labels: dict[str, Tensor]
    arrays: dict[str, Tensor] = field(default_factory=dict)
    inference: CausalInference | None = None


def training_of(config: Config) -> dict[str, Any]:
    """The settings of `train_model`."""
    settings = {key: config["trainer"][key] for key in ("epochs", "lr", "weight_decay")}
    return settings | {"seed": derive_seed(config["seed"], "training")}


class Methods:
    """Trains and intervenes once per set of training labels, whichever methods ask for it.

    Where labels are doubtful, their held-out `posteriors` `[N, C]` take the place of `dataset.y`.
    """

    def __init__(
        self,
        config: Config,
        dataset: NodeDataset,
        splits: Tensor,
        device: torch.device,
        posteriors: Tensor | None = None,
    ) -> None:
        from torch_geometric.data import Data

        self.config, self.train, self.held_out = config, splits == TRAIN, splits == VAL
        self.labelled = self.train | self.held_out
        self.posteriors, y = posteriors, dataset.y if posteriors is None else posteriors.argmax(1)
        self.data = Data(
            x=dataset.x.float(),
            edge_index=dataset.edge_index,
            edge_weight=dataset.edge_weight,
            y=y.masked_fill(~self.labelled, UNKNOWN),
        ).to(device)
        if posteriors is not None and dataset.candidates is not None:
            voted = dataset.candidates.sum(1, keepdim=True) > 0
            if dataset.reviewed is not None:
                voted &= dataset.reviewed[:, None] == UNKNOWN
            self.data.candidates = torch.where(voted, dataset.candidates, posteriors)
        sizes = dict.fromkeys(FEATURE_KEYS, dataset.x.size(1))
        sizes |= dict.fromkeys(CLASS_KEYS, dataset.num_classes)
        self._build = partial(build, config["model"], **sizes)
        self._sampling = {key: config[key] for key in ("samples", "drop_rate")}
        self._sampling["seed"] = derive_seed(config["seed"], "interventions")
        self._models: dict[bytes, nn.Module] = {}
        self._evidence: dict[nn.Module, Evidence] = {}

    def run(self) -> Predictions:
        config, data = self.config, self.data
        chooser = build(config["chooser"])
        chooses = uses_edges(config) and (config["validation_labels"] or config["cross_fit"])
        if chooses and not config["cross_fit"] and not self.held_out.any():
            raise UserError(
                "The split has no validation node for the chooser to learn from. Use "
                "cross_fit=true, which needs none, or split=random."
            )
        trained_on = self.labelled if config["cross_fit"] else self.train
        model = self._model(trained_on)
        if not chooses:
            original = self._original(model)
            return Predictions(model, {"original": original.argmax(1)}, {"original": original})
        inference = self._fit(chooser, cross_fit=config["cross_fit"])
        prediction = inference.predict(data)
        labels = {
            "original": prediction.original_labels,
            "self": prediction.isolated_labels,
            "ensemble": prediction.ensemble_labels,
            "cgi": prediction.labels,
        }
        if config["compare"]:
            labels |= self._comparisons(chooser, prediction)
        elif config["rivals"]:
            labels["retrained"] = self._original(self._model(self.labelled)).argmax(1)
        names = ("original", "isolated", "effect", "uncertainty", "trusted")
        arrays = {name: getattr(prediction, name) for name in names}
        return Predictions(model, labels, arrays | {"transition": inference.transition_}, inference)

    @torch.no_grad()
    def _original(self, model: nn.Module) -> Tensor:
        every = torch.ones_like(self.data.edge_index[0], dtype=torch.bool)
        return masked_forward(model, self.data)(every).softmax(1)

    def _comparisons(self, chooser: Any, prediction: Prediction) -> dict[str, Tensor]:
        """The methods that `compare` names, on the same base model."""
        stacked = chooser if isinstance(chooser, StackedChooser) else StackedChooser()
        graph_only = StackedChooser(**vars(stacked) | {"class_similarity": False})
        control = StackedChooser(**vars(stacked) | {"intervention": False})
        train, held_out = (mask.to(self.data.x.device) for mask in (self.train, self.held_out))

        def chosen(other: Any, cross_fit: bool = False) -> Tensor:
            if other is chooser and not cross_fit:
                return prediction.labels
            fitted = self._fit(other, cross_fit=cross_fit, assessment_folds=0)
            return fitted.predict(self.data).labels

        predictions = [prediction.original, prediction.isolated]
        methods: dict[str, Callable[[], Tensor]] = {
            "svm": lambda: chosen(chooser if isinstance(chooser, ChoiceModel) else ChoiceModel()),
            "stacked": lambda: chosen(stacked),
            "stacked_graph_only": lambda: chosen(graph_only),
            "control": lambda: chosen(control),
            "cross_fitted": lambda: chosen(stacked, cross_fit=True),
            "correct_and_smooth": lambda: correct_and_smooth(
                self.data, predictions, train, held_out, self.config["seed"]
            ),
            "retrained": lambda: self._original(self._model(self.labelled)).argmax(1),
            "label_propagation": lambda: tuned_label_propagation(
                self.data, prediction.original.size(1), train, held_out
            ),
        }
        return {name: methods[name]() for name in comparisons(self.config)}

    def _fit(self, chooser: Any, *, cross_fit: bool = False, **settings: Any) -> CausalInference:
        settings |= {"chooser": chooser, **self._sampling}
        if cross_fit:
            folds = self.config["folds"]
            return CausalInference.cross_fit(
                self._intervene, self.data, self.labelled, folds, **settings
            )
        inference = CausalInference(self._intervene(self.data, self.train), **settings)
        return inference.fit(self.data, self.held_out, self.train, posteriors=self.posteriors)

    def _model(self, mask: Tensor) -> nn.Module:
        key = mask.cpu().numpy().tobytes()
        if key not in self._models:
            settings = training_of(self.config)
            settings["posteriors"] = self.posteriors
            # A model that trains on validation nodes has none left to choose its epoch.
            if self.config["trainer"]["keep"] == "best" and mask.cpu().equal(self.train):
                settings["validation_mask"] = self.held_out
            self._models[key] = train_model(self._build, self.data, mask, **settings)
        return self._models[key]

    def _intervene(self, data: Any, mask: Tensor) -> Evidence:
        model = self._model(mask)
        if model not in self._evidence:
            self._evidence[model] = intervene(model, data, **self._sampling)
        return self._evidence[model]
