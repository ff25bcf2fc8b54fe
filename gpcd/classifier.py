"""Partial-label graph classification with scikit-learn's conventions, and no Hydra."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from gpcd.data.dataset import TRAIN, GraphDataset, unknown_labels
from gpcd.data.features import FeatureKind, Features
from gpcd.data.splits import HeldOut, split_graphs
from gpcd.errors import UserError
from gpcd.explain import Evidence, explain
from gpcd.graphs import PackedGraphs
from gpcd.graphs.batch import Pooling
from gpcd.metrics import vote_share
from gpcd.model.design import Design
from gpcd.model.fitting import Plan
from gpcd.model.pipeline import learn, warn_of_unused_knowledge
from gpcd.model.presets import plain, preset, recipe_settings
from gpcd.model.problem import Prepared, checked_knowledge
from gpcd.model.resolving import Folds
from gpcd.model.stored import Model
from gpcd.settings import Count, Natural
from gpcd.settings.checks import check_settings
from gpcd.system.devices import resolve_device
from gpcd.system.seeding import generator
from gpcd.system.storage import read_tensors
from gpcd.training import Trainer
from gpcd.training.selection import Selection

ByRecipe = Literal["recipe"]
_ADDED_SINCE_0_1 = {"recipe": "plus", "weight_decay": 0.0}  # with the values that it had in effect
_TRAINER_KEYS = ["epochs", "lr", "batch_size", "weight_decay", "average", "patience", "selection"]


class PartialLabelClassifier(ClassifierMixin, BaseEstimator):
    """Learns from PyG graphs that have `candidates` of shape `[1, D]`, a count per class.

    `Data.y` is never read. The defaults are those of `dataset=files` on the command line.

    Args:
        method: A method's name, or a subclass of `gpcd.methods.Method`.
        method_settings: Its settings, where they differ from the defaults.
        encoder: `arma`, `gin`, `gcn`, `sage`, or an encoder's class; see `gpcd.nn`.
        encoder_settings: Likewise.
        recipe: The name of a recipe, which gives every argument that is left at `"recipe"`.
        classes: The D class names. By default classes count from 0.
        features: Whether to add structural features to the given ones; see `Features.fit`.
        validation_share: Of the labelled graphs, held out to select the epoch.
        prior: Side knowledge: each class's share of the true labels.
        noise_matrix: Side knowledge: row y says how often each class is a candidate if y is true.

    The other arguments are the `trainer` keys of docs/configuration.md.

    Attributes:
        classes_: The classes, in the order of the columns of `predict_proba`.
        model_: The trained model, for `gpcd.explain`.
        result_: How training went: `criterion`, `best_epoch`, `history` and `report`.
        audit_: What was noticed in the data before training.
    """

    def __init__(
        self,
        method: str | type = "gpcd_plus",
        *,
        method_settings: Mapping[str, Any] | None = None,
        encoder: str | type = "arma",
        encoder_settings: Mapping[str, Any] | None = None,
        classes: Sequence[Any] | np.ndarray[Any, Any] | None = None,
        features: FeatureKind = "auto",
        recipe: str = "plus",
        readout: Sequence[Pooling] | ByRecipe = "recipe",
        epochs: Count | ByRecipe = "recipe",
        lr: float | Literal["auto"] | ByRecipe = "recipe",
        batch_size: Count = 32,
        weight_decay: float | ByRecipe = "recipe",
        average: float | ByRecipe = "recipe",
        patience: Count | Literal["auto"] | ByRecipe | None = "recipe",
        selection: Selection = "auto",
        validation_share: HeldOut = 0.1,
        prior: Any = None,
        noise_matrix: Any = None,
        random_state: Natural | None = 0,
        device: str | torch.device = "auto",
        progress: bool = False,
    ) -> None:
        self.method, self.method_settings = method, method_settings
        self.encoder, self.encoder_settings = encoder, encoder_settings
        self.classes, self.features, self.readout = classes, features, readout
        self.epochs, self.lr, self.batch_size = epochs, lr, batch_size
        self.average, self.patience, self.selection = average, patience, selection
        self.validation_share, self.prior, self.noise_matrix = validation_share, prior, noise_matrix
        self.random_state, self.device, self.progress = random_state, device, progress
        self.recipe, self.weight_decay = recipe, weight_decay

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `method_settings__x=1` changes one of the method's settings."""
        for name in ("method_settings", "encoder_settings"):
            for key in [key for key in params if key.startswith(f"{name}__")]:
                before = params.get(name, getattr(self, name)) or {}
                params[name] = {**before, key.partition("__")[2]: params.pop(key)}
        return super().set_params(**params)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_ADDED_SINCE_0_1 | state)

    def fit(
        self, graphs: Sequence[Any], y: object = None, *, true_labels: Sequence[Any] | None = None
    ) -> Self:
        """Train on the graphs that have candidates.

        Args:
            y: Ignored. It is there for scikit-learn's tools, which pass true labels for scoring.
            true_labels: Side knowledge: for each graph its true class, or None.
        """
        self._fit(graphs, true_labels, folds=0)
        return self

    def fit_resolve_proba(
        self, graphs: Sequence[Any], *, folds: Folds = 3, true_labels: Sequence[Any] | None = None
    ) -> NDArray[np.float32]:
        """`fit`, and each of those graphs' class probabilities given its candidates, `[G, D]`.

        Unlike `fit(graphs).resolve_proba(graphs)`, it judges each training graph by one of `folds`
        extra models that never saw it, so that memorised candidates do not count twice.
        """
        check_settings(self.fit_resolve_proba, {"graphs": [], "folds": folds})
        return self._fit(graphs, true_labels, folds).numpy()

    def predict_proba(self, graphs: Sequence[Any]) -> NDArray[np.float32]:
        """`[G, D]`, from the graphs alone."""
        return self._logits(graphs).softmax(1).numpy()

    def predict(self, graphs: Sequence[Any]) -> NDArray[Any]:
        """Each graph's likeliest class, `[G]`."""
        likeliest = self.predict_proba(graphs).argmax(1)
        return self.classes_[likeliest]

    def resolve_proba(self, graphs: Sequence[Any]) -> NDArray[np.float32]:
        """`[G, D]`, from each graph together with its candidates, where it has any."""
        logits = self._logits(graphs)
        return self.model_.resolve(logits, _candidates(graphs, len(self.classes_))).numpy()

    def resolve(self, graphs: Sequence[Any]) -> NDArray[Any]:
        """The likeliest true label of each graph, given its candidates, `[G]`."""
        likeliest = self.resolve_proba(graphs).argmax(1)
        return self.classes_[likeliest]

    def explain(self, graphs: Any) -> Evidence:
        """Each node's evidence for each class, and its potential cause; see `gpcd.explain`."""
        check_is_fitted(self)
        return explain(self.model_, graphs)

    def score(self, graphs: Sequence[Any], y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy against `y`. Without `y`, the predicted class's mean share of the votes."""
        if y is not None:
            return float(super().score(graphs, y, sample_weight))
        logits, candidates = self._logits(graphs), _candidates(graphs, len(self.classes_))
        labelled = candidates.sum(1) > 0
        if not labelled.any():
            raise UserError("There is nothing to score against. Pass y, or graphs with candidates.")
        return vote_share(logits[labelled], candidates[labelled])

    def save(self, path: str | Path) -> None:
        """Write one file of tensors and plain values."""
        check_is_fitted(self)
        settings = self.get_params() | {"device": "auto"}
        own = {"settings": settings, "classes": self.classes_, "result": self.result_}
        self.model_.save(path, classifier=plain(own | {"audit": self.audit_}))

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        """Load what `save` wrote, or the model in a run's folder."""
        model, path = Model.load(path, device), Path(path).expanduser()
        stored = read_tensors(path).get("classifier") if path.is_file() else None
        if stored is None:
            groups = {key: getattr(model.design, key) for key in ("method", "encoder")}
            settings = {key: group["_target_"] for key, group in groups.items()}
            for key, group in groups.items():
                own = {k: v for k, v in group.items() if k not in ("name", "_target_")}
                settings[f"{key}_settings"] = own
            settings |= {"readout": model.design.readout, "classes": model.class_names}
            settings |= {k: v for k, v in (model.trainer or {}).items() if k in _TRAINER_KEYS}
            settings["features"] = model.features.kind
            stored = {"settings": settings, "classes": model.class_names}
        loaded = cls(**_ADDED_SINCE_0_1 | stored["settings"] | {"device": device})
        loaded.model_, loaded.classes_ = model, np.asarray(stored["classes"])
        loaded.result_, loaded.audit_ = stored.get("result", {}), stored.get("audit", {})
        return loaded

    def _fit(self, graphs: Sequence[Any], true_labels: Sequence[Any] | None, folds: int) -> Tensor:
        plan = self._plan(folds)
        dataset, classes = self._dataset(list(graphs), true_labels)
        assert dataset.candidates is not None
        splits = split_graphs(dataset, generator(plan.seed, "split"), self.validation_share, 0)
        train = (splits == TRAIN).nonzero().flatten()
        stated = self.prior, self.noise_matrix, None if true_labels is None else dataset.y[train]
        if not plan.design.method_class.uses_knowledge and any(s is not None for s in stated):
            warn_of_unused_knowledge(plan.design)
            stated = None, None, None
        features, ready = Features.fit(dataset.graphs, train, self.features)
        data = Prepared(dataset, features, ready, splits, dataset.candidates)
        learned = learn(data, checked_knowledge(dataset.class_names, *stated), plan)
        self.model_, self.classes_ = learned.model, classes
        self.result_, self.audit_ = asdict(learned.result), learned.audit
        return learned.resolved

    def _logits(self, graphs: Sequence[Any]) -> Tensor:
        check_is_fitted(self)
        return self.model_.logits(PackedGraphs.from_data(graphs))

    def _plan(self, folds: int) -> Plan:
        check_settings(PartialLabelClassifier, self.get_params())
        own = {key: plain(getattr(self, key)) for key in ("readout", "progress", *_TRAINER_KEYS)}
        settings = recipe_settings(self.recipe) | {k: v for k, v in own.items() if v != "recipe"}
        method = preset("method", self.method) | plain(dict(self.method_settings or {}))
        encoder = preset("encoder", self.encoder) | plain(dict(self.encoder_settings or {}))
        design = Design.checked(method, encoder, settings.pop("readout"))
        if design.method_class.needs_true_labels:
            raise UserError("To train on true labels, give them as the only candidates.")
        seed = int(torch.randint(2**31, ())) if self.random_state is None else self.random_state
        return Plan(design, Trainer(**settings), folds, seed, resolve_device(self.device))

    def _dataset(
        self, graphs: list[Any], true_labels: Sequence[Any] | None
    ) -> tuple[GraphDataset, NDArray[Any]]:
        packed = PackedGraphs.from_data(graphs)
        candidates = _candidates(graphs, None if self.classes is None else len(self.classes))
        classes = plain(list(range(candidates.size(1))) if self.classes is None else self.classes)
        if len(set(classes)) < max(2, len(classes)):
            raise UserError(f"There must be two or more classes, all different; got {classes}.")
        y = unknown_labels(len(graphs))
        if true_labels is not None:
            labels = plain(true_labels)
            if strays := [label for label in labels if label is not None and label not in classes]:
                raise UserError(f"The true label {strays[0]!r} is not None or one of {classes}.")
            y = torch.tensor([-1 if label is None else classes.index(label) for label in labels])
        reader = {"kind": "numeric", "width": packed.x.size(1)}
        dataset = GraphDataset(packed, list(map(str, classes)), y, candidates, reader=reader)
        return dataset, np.asarray(classes)


def _candidates(graphs: Sequence[Any], classes: int | None) -> Tensor:
    """`[G, D]`, with zeros for a graph that has none."""
    given = {
        i: g.candidates for i, g in enumerate(graphs) if getattr(g, "candidates", None) is not None
    }
    rows = {i: torch.as_tensor(value).detach().cpu().float() for i, value in given.items()}
    if classes is None and not rows:
        raise UserError("No graph has `candidates`. Give each a [1, classes] tensor of votes.")
    votes = torch.zeros(len(graphs), classes or next(iter(rows.values())).numel())
    for position, row in rows.items():
        if row.squeeze().shape != votes.shape[1:] or not (row.isfinite() & (row >= 0)).all():
            raise UserError(
                f"Graph {position} has candidates={row.tolist()}. It needs a count of votes for "
                f"each of the {votes.size(1)} classes (two or more), in the shape [1, classes]."
            )
        votes[position] = row.flatten()
    return votes
