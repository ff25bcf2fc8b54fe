"""Partial-label graph classification with scikit-learn's conventions, and no Hydra."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pandas import DataFrame
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from gpcd.data.dataset import TRAIN, VAL, GraphDataset
from gpcd.data.features import FeatureKind
from gpcd.data.files.classes import class_finder
from gpcd.data.frames import Items, read_items
from gpcd.data.splits import HeldOut, split_graphs
from gpcd.errors import UserError
from gpcd.estimators.base import Answers, Classifier, State, check_classes, group_numbers
from gpcd.estimators.presets import plain, preset, recipe_settings
from gpcd.explain import NodeEvidence, explain
from gpcd.graphs import PackedGraphs
from gpcd.labels.annotations import Annotations
from gpcd.members.adapting import fit_features
from gpcd.members.committee import GRAPH_MEMBERS, Committee, Own, checked_committee
from gpcd.members.design import Design
from gpcd.members.estimator import Trusted
from gpcd.members.network import FoldCount, GraphNetwork
from gpcd.metrics import vote_share
from gpcd.model.pipeline import (
    COMMITTEE_FOLDS,
    Plan,
    Prepared,
    learn,
    refuse_unused_knowledge,
)
from gpcd.model.stored import Model, read_graph_model
from gpcd.nn.calling import attributes_of
from gpcd.nn.given import is_given
from gpcd.settings import Count, Natural, Positive
from gpcd.settings.checks import check_settings
from gpcd.settings.groups import SOURCE
from gpcd.system.devices import resolve_device
from gpcd.system.limits import within_memory
from gpcd.system.seeding import generator
from gpcd.training import Trainer
from gpcd.training.selection import Selection

ByRecipe = Literal["recipe"]
_TRAINER_KEYS = (
    "epochs", "lr", "batch_size", "weight_decay", "average", "patience", "selection", "schedule",
    "input_noise", "clip", "precision",
)  # fmt: skip


class PartialLabelClassifier(TransformerMixin, Classifier):
    """Learns from items that have candidate labels, votes, or one label that may be wrong.

    The items are graphs, rows of a table, texts or molecules. A PyG graph may carry `candidates` of
    shape `[1, D]`, a count for each class. `edge_attr` and `graph_x` are used when present.
    `Data.y` is never read. The defaults are those of `dataset=files` on the command line.

    In the shapes of its methods, G is the number of items, and D that of the classes.

    Args:
        method: A method's name, or a subclass of `gpcd.methods.Method`.
        method_settings: The method's settings, where they differ from the defaults.
        encoder: `residual`, `gine`, `arma`, `gin`, `gcn`, `sage`, or any PyG module: its class, or
            an instance, whose copies start from its weights. See docs/own-models.md.
        encoder_settings: The encoder's settings, such as `{"widths": [64, 64]}`.
        committee: `auto` blends a cheap learner and the method's networks, and trains fold networks
            only if the first one helps. `none` is that network alone. A list names the members:
            `cheap`, `network`, and any classifiers of scikit-learn.
        recipe: `strong`, `plus` or `standard`. It gives every argument left at `"recipe"`.
        classes: The D class names, in the order of the columns of `candidates`, `prior` and
            `noise_matrix`. By default classes count from 0.
        ordinal: Whether the classes are ordered, like ratings. Unless they are numbers, give
            `classes` in order.
        dataset_settings: How to read a data frame or votes: the `dataset` keys of the command, such
            as `columns`, `ignore` or `embedder`.
        features: `both` adds structural features, such as degrees, to the given ones. `given` and
            `structural` take one kind, `random` takes neither, and `auto` is `both` unless the
            given ones are wide embeddings.
        readout: How a graph's nodes are pooled: a list of `mean`, `sum`, `max` and PyG's
            aggregations.
        epochs: The most passes over the training graphs.
        lr: Adam's learning rate. `auto` is 3e-3, lowered to 0.2 / F for F features above 66.
        batch_size: The number of graphs in a step.
        weight_decay: Adam's weight decay.
        average: The decay of a moving average of the weights, which is then validated and kept. 0
            keeps none.
        patience: Stop after this many epochs without a better one. `auto` is 1000 steps' worth, and
            at least 6. None never stops early.
        selection: The validation criterion that picks the epoch; docs/configuration.md lists them.
        schedule: `plateau` multiplies the learning rate by 0.3 when half the patience is spent, and
            halves `patience="auto"`.
        input_noise: Gaussian noise on the node features during training, in their standard
            deviations.
        clip: The largest norm of the gradient, or None for no limit.
        precision: `bfloat16` and `float16` turn on mixed precision, which is meant for CUDA.
        validation_share: Of the labelled graphs, held out to select the epoch.
        prior: Side knowledge: each class's share of the true labels.
        noise_matrix: Side knowledge: row y says how often each class is a candidate if y is true.
        random_state: Decides the split, the folds, the initial weights and the order of the
            batches. None takes a new seed each time.
        device: Where networks and kernels run. `auto` is CUDA if there is one.
        progress: Whether to show a line for each epoch.

    Attributes:
        classes_: The sorted classes, which is the order of the columns of `predict_proba`.
        model_: The trained model, for `gpcd.explain`.
        result_: How training went: `criterion`, `best_epoch`, `history` and `report`, and under
            `committee` what that chose.
        audit_: What was noticed in the data before training.
        label_issues_: A DataFrame `graph,given,suggested,error_probability`, most suspect first.
        review_queue_: The positions of the graphs to ask an expert about, in order.
        annotators_: A DataFrame `annotator,votes,accuracy,low,high,flag`, if the votes name their
            annotators.
        n_features_in_: The number of columns, if it was fitted to an array.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> y[0] = 2  # a wrong label
        >>> model = PartialLabelClassifier(committee=["cheap"]).fit(X, y)
        >>> model.label_issues_.iloc[0][["graph", "given", "suggested"]].astype(int).tolist()
        [0, 2, 0]
        >>> model.predict(X[[1, 50]]).tolist()
        [0, 1]
    """

    model_: Model
    _unit = "graph"

    def __init__(
        self,
        method: str | type = "gpcd_plus",
        *,
        method_settings: Mapping[str, Any] | None = None,
        encoder: str | type | nn.Module = "residual",
        encoder_settings: Mapping[str, Any] | None = None,
        committee: Committee = "auto",
        recipe: str = "strong",
        classes: Sequence[Any] | np.ndarray[Any, Any] | None = None,
        ordinal: bool = False,
        dataset_settings: Mapping[str, Any] | None = None,
        features: FeatureKind = "both",
        readout: Sequence[Any] | ByRecipe = "recipe",
        epochs: Count | ByRecipe = "recipe",
        lr: float | Literal["auto"] | ByRecipe = "recipe",
        batch_size: Count = 32,
        weight_decay: float = 0.0,
        average: float | ByRecipe = "recipe",
        patience: Count | Literal["auto"] | ByRecipe | None = "recipe",
        selection: Selection | ByRecipe = "recipe",
        schedule: Literal["constant", "plateau"] | ByRecipe = "recipe",
        input_noise: float = 0.0,
        clip: Positive | None = None,
        precision: Literal["float32", "bfloat16", "float16"] = "float32",
        validation_share: HeldOut = 0.1,
        prior: Any = None,
        noise_matrix: Any = None,
        random_state: Natural | np.random.RandomState | None = 0,
        device: str | torch.device = "auto",
        progress: bool = False,
    ) -> None:
        self.method, self.method_settings = method, method_settings
        self.encoder, self.encoder_settings = encoder, encoder_settings
        self.committee, self.recipe, self.ordinal = committee, recipe, ordinal
        self.classes, self.features, self.readout = classes, features, readout
        self.epochs, self.lr, self.batch_size = epochs, lr, batch_size
        self.weight_decay, self.schedule, self.input_noise = weight_decay, schedule, input_noise
        self.average, self.patience, self.selection = average, patience, selection
        self.validation_share, self.prior, self.noise_matrix = validation_share, prior, noise_matrix
        self.clip, self.precision, self.dataset_settings = clip, precision, dataset_settings
        self.random_state, self.device, self.progress = random_state, device, progress

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `method_settings__x=1` changes one of the method's settings.

        Args:
            params: Any arguments of the constructor.
        """
        for name in ("method_settings", "encoder_settings"):
            for key in [key for key in params if key.startswith(f"{name}__")]:
                before = params.get(name, getattr(self, name)) or {}
                params[name] = {**before, key.partition("__")[2]: params.pop(key)}
        return super().set_params(**params)

    def fit(
        self,
        graphs: Any,
        y: Any = None,
        *,
        true_labels: Sequence[Any] | None = None,
        votes: DataFrame | None = None,
        groups: Any = None,
        validation: Any = None,
    ) -> Self:
        """Train on the graphs that have candidates or votes.

        Args:
            graphs: PyG or NetworkX graphs, a dense or sparse array, a data frame, texts or SMILES.
            y: One label an item, which may be wrong or None; or a matrix `[G, D]` of candidates. It
                is read only if the items carry no candidates, and there are no `votes`.
            true_labels: Side knowledge: for each graph its true class, which is final, or None.
            votes: In place of candidates, a table like `labels.csv`. Its `graph` is a position, or
                a data frame's index. Without that column it has a row for each item.
            groups: A name or number for each graph, such as its patient. The graphs of one group,
                like identical graphs, are held out together.
            validation: The graphs to validate on, as positions or as a mask, in place of a random
                `validation_share`.
        """
        folds = COMMITTEE_FOLDS * (self.committee != "none")
        self._fit(graphs, y, true_labels, votes, groups, folds, validation)
        return self

    def fit_resolve_proba(
        self,
        graphs: Any,
        y: Any = None,
        *,
        folds: FoldCount = COMMITTEE_FOLDS,
        true_labels: Sequence[Any] | None = None,
        votes: DataFrame | None = None,
        groups: Any = None,
    ) -> NDArray[np.float32]:
        """`fit`, and each of those graphs' class probabilities given its candidates, `[G, D]`.

        Each training graph is judged by one of `folds` extra models that never saw it, so that
        memorised candidates do not count twice.

        Args:
            graphs: As for `fit`.
            y: As for `fit`.
            folds: The number of extra networks, or 0 for none.
            true_labels: As for `fit`.
            votes: As for `fit`.
            groups: As for `fit`.
        """
        check_settings(
            PartialLabelClassifier.fit_resolve_proba, {"folds": folds}, supplied=["self", "graphs"]
        )
        return self._fit(graphs, y, true_labels, votes, groups, folds).numpy()[:, self._order]

    def update(
        self,
        *,
        votes: DataFrame | None = None,
        true_labels: Sequence[Any] | None = None,
        reviewed: Answers = None,
    ) -> Self:
        """Add labels to the graphs that were fitted on, and refit the label model alone.

        This changes the resolved labels, also of the graphs without an answer. It trains nothing,
        so it changes no prediction.

        Args:
            votes: Further votes, as for `fit`. An annotator's repeated vote counts once.
            true_labels: As for `fit`. They are final, and replace earlier ones.
            reviewed: The same as a mapping, from a graph's position to its class.
        """
        listed = {i: label for i, label in enumerate(plain(true_labels) or ()) if label is not None}
        if listed and reviewed is not None:
            super().update(reviewed=listed)
        return super().update(votes=votes, reviewed=listed if reviewed is None else reviewed)

    def predict_proba(self, graphs: Any) -> NDArray[np.float32]:
        """Probabilities `[G, D]` from the items alone, with columns in the order of `classes_`.

        Args:
            graphs: Items of the kind that `fit` was given.
        """
        packed = self._graphs(graphs)
        return self.model_.logits(packed).softmax(1).numpy()[:, self._order]

    def predict(self, graphs: Any) -> NDArray[Any]:
        """Each graph's likeliest class, `[G]`.

        Args:
            graphs: Items of the kind that `fit` was given.
        """
        return self._likeliest(self.predict_proba(graphs))

    def transform(self, graphs: Any) -> NDArray[np.float32]:
        """Each graph's embedding, `[G, width]`: what the main network's head reads.

        A model without a network gives the leading components of the cheap learner's features.

        Args:
            graphs: Items of the kind that `fit` was given.
        """
        ready = self._graphs(graphs)
        ready, networks = self.model_.features.apply(ready), self.model_.networks
        found = networks.embeddings(ready) if networks else self.model_.ensemble.profile(ready)
        if found is None:
            raise UserError("Embeddings need `network` or `cheap` in the committee.")
        return found.float().numpy()

    def predict_set(self, graphs: Any, coverage: float = 0.9) -> NDArray[np.bool_]:
        """The classes that each graph may have, `[G, D]`; docs/committee.md has the guarantee.

        Args:
            graphs: Items of the kind that `fit` was given.
            coverage: The share of the sets that should hold the true class.
        """
        probabilities = torch.from_numpy(self.predict_proba(graphs))
        return self.model_.ensemble.sets(probabilities, coverage).numpy()

    def resolve_proba(self, graphs: Any, votes: DataFrame | None = None) -> NDArray[np.float32]:
        """`[G, D]`, from each graph together with its candidates or `votes`, where it has any.

        A graph that was fitted on is recognised by its content, in any subset and order. It is
        judged by its held-out prediction, and keeps its true label if it was given one. If it comes
        without votes, those of the fit count.

        Args:
            graphs: Items of the kind that `fit` was given.
            votes: In place of the candidates that the items carry, a table as for `fit`.
        """
        dataset, _, graph_of_row = self._labelled(graphs, self._read(graphs, True), None, votes)
        if dataset.candidates is None:
            empty = torch.zeros(len(dataset), len(self.classes_))
            dataset = replace(dataset, class_names=self.model_.class_names, candidates=empty)
        return self.model_.resolve(dataset)[graph_of_row].numpy()[:, self._order]

    def resolve(self, graphs: Any, votes: DataFrame | None = None) -> NDArray[Any]:
        """The likeliest true label of each graph, given its candidates, `[G]`.

        Args:
            graphs: Items of the kind that `fit` was given.
            votes: In place of the candidates that the items carry, a table as for `fit`.
        """
        return self._likeliest(self.resolve_proba(graphs, votes))

    @property
    def annotators_(self) -> DataFrame:
        """`annotator,votes,accuracy,low,high,flag`, once it is fitted to signed votes."""
        check_is_fitted(self, "model_")
        if (annotators := self.model_.ensemble.labels.annotators) is None:
            raise AttributeError("annotators_ needs fit(graphs, votes=table), with annotators.")
        return annotators.table()

    def explain(self, graphs: Any) -> NodeEvidence:
        """Each node's evidence for each class, and its potential cause; see `gpcd.explain`.

        Args:
            graphs: Items of the kind that `fit` was given.
        """
        packed = self._graphs(graphs)
        found = explain(self.model_, packed)
        scores, probabilities = found.scores[:, self._order], found.probabilities[:, self._order]
        return replace(found, scores=scores, probabilities=probabilities)

    def score(self, graphs: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy against `y`. Without `y`, the predicted class's mean share of the votes.

        Args:
            graphs: Items of the kind that `fit` was given.
            y: The true labels, `[G]`.
            sample_weight: A weight for each item, if there is a `y`.
        """
        if y is not None:
            return float(super().score(graphs, y, sample_weight))
        dataset = self._read(graphs, True).dataset
        if dataset.candidates is None or not (labelled := dataset.candidates.any(1)).any():
            raise UserError("There is nothing to score against. Pass y, or graphs with candidates.")
        return vote_share(
            self.model_.logits(dataset.graphs)[labelled], dataset.candidates[labelled]
        )

    @classmethod
    def load(
        cls,
        path: str | Path,
        device: str | torch.device = "auto",
        *,
        modules: Sequence[nn.Module] = (),
        trusted: Trusted = (),
    ) -> Self:
        """Load what `save` wrote, the model in a run's folder, or a pickled classifier.

        A pickle is read as data: nothing that it names is imported or called.

        Args:
            path: The file, or a run's folder.
            device: Where its networks run.
            modules: The encoder and the readouts that were given as instances, built anew.
            trusted: The names of the types from outside scikit-learn that its classifiers may hold.
        """
        state, own = read_graph_model(path), Own(modules, trusted)
        loaded = cls(device=device)._restore(state, own)
        settings = state.get("about", {}).get("settings") or _settings_of(loaded.model_)
        return loaded._with_settings(settings, own)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _restore(self, state: State, own: Own) -> Self:
        model = Model.from_state(state, self.device, own)
        return self._set_model(model, {"classes": model.class_names} | state.get("about", {}))

    def _set_model(self, model: Model, about: State) -> Self:
        self.result_, self.audit_ = about.get("result", {}), about.get("audit", {})
        if model.reader.get("kind") == "numeric" and "width" in model.reader:
            self.n_features_in_ = model.reader["width"]
        return super()._set_model(model, about)

    @within_memory()
    def _fit(
        self,
        graphs: Any,
        y: Any,
        true_labels: Any,
        votes: DataFrame | None,
        groups: Any,
        folds: int,
        validation: Any = None,
    ) -> Tensor:
        plan = self._plan(folds)
        design = plan.network.design
        attributes = attributes_of(design.encoder_class.forward)
        labelled = True if y is None and votes is None else None
        read = read_items(
            graphs, plain(self.classes), self.dataset_settings, None, attributes, labelled
        )
        dataset, classes, graph_of_row = self._labelled(graphs, read, y, votes)
        if (candidates := dataset.candidates) is None or classes is None:
            raise UserError(
                "No graph has `candidates`, so fit requires y to be passed, but the target y is "
                "None. Give each graph a [1, classes] tensor, or pass y or votes."
            )
        check_classes(classes)
        labels = self._as_ratings(Annotations.of(candidates, dataset.votes), classes)
        tied = group_numbers(groups, graph_of_row, dataset.groups)
        dataset = replace(dataset, groups=tied, votes=labels.votes)
        if true_labels is not None:
            dataset = replace(dataset, y=_truth(true_labels, classes, graph_of_row))
        if validation is not None:
            dataset = replace(dataset, splits=_own_split(validation, graph_of_row))
        splits = split_graphs(dataset, generator(plan.seed, "split"), self.validation_share, 0)
        train = (splits == TRAIN).nonzero().flatten()
        features, ready, calling = fit_features(design, dataset, train, self.features)
        data = Prepared(dataset, features, ready, splits, candidates, calling)
        annotations = data.annotations(dataset.y, at_random=bool((dataset.y[train] >= 0).all()))
        fit = learn(data, annotations, plan)
        result = fit.training | ({"committee": fit.committee} if fit.committee else {})
        about = plain({"classes": classes, "result": result, "audit": fit.audit})
        self._set_model(fit.model, about | {"item_of_row": graph_of_row})
        return fit.model.ensemble.updatable.resolved[graph_of_row]

    def _read(self, graphs: Any, labelled: bool = False) -> Items:
        check_is_fitted(self, "model_")
        if isinstance(graphs, GraphDataset) and not labelled:
            return Items(graphs, None, torch.arange(len(graphs)))
        classes, reader = self._about["classes"] if labelled else [], self.model_.reader
        return read_items(graphs, classes, None, reader, labelled=None if labelled else False)

    def _graphs(self, graphs: Any) -> PackedGraphs:
        """One for each row."""
        dataset, _, rows = self._read(graphs)
        return (
            dataset.graphs
            if rows.equal(torch.arange(len(dataset)))
            else dataset.graphs.select(rows)
        )

    def _labelled(self, graphs: Any, read: Items, y: Any, votes: DataFrame | None) -> Items:
        """With the `votes`; or else its own candidates; or else with `y`."""
        dataset, classes, rows = read
        own = dataset.candidates is not None and dataset.candidates.any()
        if votes is None and (own or y is None):
            return read
        labels, classes = self._given_labels(graphs, len(rows), y, votes, classes)
        labels = labels.merged(rows, len(dataset))
        named = {"class_names": list(map(str, classes)), "candidates": labels.candidates}
        return Items(replace(dataset, **named, votes=labels.signed), classes, rows)  # type: ignore[arg-type]

    def _plan(self, folds: int) -> Plan:
        check_settings(PartialLabelClassifier, self.get_params(deep=False))
        given, modules = self._described()
        committee = checked_committee(given["committee"], GRAPH_MEMBERS)
        own = {key: plain(given[key]) for key in ("readout", "progress", *_TRAINER_KEYS)}
        settings = recipe_settings(self.recipe) | {k: v for k, v in own.items() if v != "recipe"}
        method = preset("method", self.method) | plain(dict(self.method_settings or {}))
        if not is_given(encoder := given["encoder"]):
            encoder = preset("encoder", encoder) | plain(dict(self.encoder_settings or {}))
        elif self.encoder_settings:
            raise UserError("encoder_settings cannot change an encoder that is already built.")
        design = Design.checked(method, encoder, settings.pop("readout"), modules)
        if design.method_class.needs_true_labels:
            raise UserError("To train on true labels, give them as the only candidates.")
        refuse_unused_knowledge(
            design, committee, self.prior is not None or self.noise_matrix is not None
        )
        network = GraphNetwork(design, Trainer(**settings), resolve_device(self.device), folds)
        return Plan(
            network, committee, self._seed(), prior=self.prior, noise_matrix=self.noise_matrix
        )


def _truth(labels: Any, classes: list[Any], graph_of_row: Tensor) -> Tensor:
    if None in (found := list(map(class_finder(classes), labels := plain(labels)))):
        stray = labels[found.index(None)]
        raise UserError(f"The true label {stray!r} is not None or one of {classes}.")
    if len(found) != len(graph_of_row):
        raise UserError(f"true_labels has {len(found)} entries, not {len(graph_of_row)}.")
    rows = Annotations.of(torch.zeros(len(found), 0), None, torch.tensor(found))
    return rows.merged(graph_of_row, int(graph_of_row.max()) + 1).answers


def _own_split(validation: Any, graph_of_row: Tensor) -> Tensor:
    try:
        chosen = graph_of_row[np.asarray(plain(validation))]
    except (IndexError, TypeError):
        chosen = graph_of_row[:0]
    if chosen.dim() != 1 or not len(chosen):
        raise UserError(
            f"validation must mark some of the {len(graph_of_row)} graphs that are given to fit, "
            "as positions or as a mask."
        )
    return torch.full((int(graph_of_row.max()) + 1,), TRAIN).index_fill(0, chosen, VAL)


def _settings_of(model: Model) -> dict[str, Any]:
    """The arguments that a run's model was trained with."""
    settings = {k: v for k, v in (model.trainer or {}).items() if k in _TRAINER_KEYS}
    if (networks := model.networks) is not None:
        settings["readout"] = networks.design.readout
        for key in ("method", "encoder"):
            group = getattr(networks.design, key)
            own = {k: v for k, v in group.items() if k not in ("name", "_target_", SOURCE)}
            settings |= {key: group["_target_"], f"{key}_settings": own}
    stated = {"classes": model.class_names, "features": model.features.kind}
    return settings | stated | {"committee": model.committee}
