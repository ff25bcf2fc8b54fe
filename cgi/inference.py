"""Causal GCN inference (Feng et al. 2021) around any trained node classifier."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from .archive import read_archive, same_weights, weight_summary, write_archive
from .assessment import Assessment, assess, deal_folds
from .choice import ChoiceModel
from .chooser import Chooser, Context, Examples
from .errors import CGIError, CGIWarning
from .graph import (
    UNKNOWN,
    as_mask,
    check_graph,
    edge_fingerprint,
    node_fingerprint,
    read_labels,
    read_rows,
    with_labels,
)
from .guard import preserved_random_state
from .intervention import Evidence, check_sampling, intervene
from .neighbourhood import Array, Neighbourhood
from .prediction import Prediction
from .stacked import StackedChooser, control_for

CHOOSERS: dict[str, Callable[..., Chooser]] = {"stacked": StackedChooser, "svm": ChoiceModel}
MOST_CHANGED = 0.02
"""The share of a model's classes that rounding, as on another device, may change."""


class CausalInference:
    """Decide, node by node, how far a trained model should trust the neighbours.

    Args:
        model: A module or function from `(x, edge_index)` to logits, or from a `Data`. It also gets
            the edge attributes that it names, such as `edge_weight`. It is not changed. Or an
            `Evidence` of predictions that were made elsewhere.
        chooser: `"stacked"`, `"svm"` (the published choice model), a scikit-learn classifier to
            take the SVM's place, or a `StackedChooser` or `ChoiceModel` with other settings.
        samples: K, the number of predictions under edge dropping.
        drop_rate: The share of edges dropped in each.
        assessment_folds: The folds behind `assessment_`; 0 skips it.
        seed: Decides the dropped edges and the folds.

    Attributes:
        assessment_: Whether CGI is likely to help on this graph, and whether it beats a control
            without the intervention. Print it.
        fallback_: If there was too little to learn from, why; the original labels are then kept.
        transition_: The category transition matrix T `[C, C]`.
        chooser_: The fitted chooser.

    Examples:
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> from gpcd.cgi import APPNP, train_model
        >>> from gpcd.data.nodes import add_cross_edges, load_digits
        >>> digits = add_cross_edges(load_digits(), 0.5)
        >>> data = Data(x=digits.x, edge_index=digits.edge_index, y=digits.y)
        >>> part = torch.arange(data.num_nodes) % 3  # training, held out, and test nodes
        >>> model = train_model(lambda: APPNP(64, 10), data, part == 0, epochs=20)
        >>> cgi = CausalInference(model, samples=5).fit(data, part == 1, part == 0)
        >>> bool((cgi.predict(data).labels == data.y)[part == 2].float().mean() > 0.9)
        True
    """

    _votes: Any = None
    _posteriors: Any = None
    _weights: list[float] | None = None
    _edges: str | None = None

    def __init__(
        self,
        model: Any,
        chooser: Any = "stacked",
        *,
        samples: int = 50,
        drop_rate: float = 0.15,
        assessment_folds: int = 5,
        seed: int = 0,
    ) -> None:
        if not callable(model) and not isinstance(model, Evidence):
            raise CGIError(
                f"model must be callable, not a {type(model).__name__}. For predictions made "
                "elsewhere, pass Evidence.from_predictions(original, isolated)."
            )
        check_sampling(samples, drop_rate)
        if assessment_folds < 0 or assessment_folds == 1:
            raise CGIError(f"assessment_folds must be 0, or 2 or more, not {assessment_folds}.")
        if not 0 <= seed < 2**32:
            raise CGIError(f"seed must lie between 0 and 2**32 - 1, not {seed}.")
        self.model, self.chooser = model, _as_chooser(chooser)
        self.samples, self.drop_rate = samples, drop_rate
        self.assessment_folds, self.seed = assessment_folds, seed

    def fit(self, data: Any, mask: Any, train_mask: Any = None, *, posteriors: Any = None) -> Self:
        """Learn to choose, from the labels in `mask` and `train_mask`. No other label is read.

        Args:
            data: A PyG `Data` with `x`, `edge_index` and the labels `y`.
            mask: Labelled nodes that the model has not trained on, as a bool mask or a list.
            train_mask: The nodes that it did train on. Their labels inform their neighbours.
            posteriors: In place of `data.y`, where labels are doubtful: each node's class
                probabilities `[N, C]`, given its candidates and a prediction made without them. A
                posterior draws on the neighbours' labels. So if there are `data.candidates` `[N,
                C]`, a node votes with those times ŷ, and does not hand its neighbours their own
                labels back.
        """
        check_graph(data)
        held_out, trained = as_mask(mask, data, "mask"), as_mask(train_mask, data, "train_mask")
        if not held_out.any():
            raise CGIError("mask is empty. Mark labelled nodes that the model has not trained on.")
        if shared := int((held_out & trained).sum()):
            raise CGIError(
                f"{shared} nodes are in both mask and train_mask, but a chooser learns nothing "
                "true from nodes that the model has seen. Use CausalInference.cross_fit to train "
                "on all labels."
            )
        evidence = self._evidence(self.model, data)
        if posteriors is None:
            labels = read_labels(data, held_out | trained, evidence.original.size(1))
            context = Context(evidence, Neighbourhood(data), labels.numpy())
        else:
            context = _uncertain(data, evidence, posteriors, held_out | trained)
        return self._learn(data, context, [self._examples(context, np.flatnonzero(held_out))])

    @classmethod
    def cross_fit(
        cls,
        train: Callable[[Any, torch.Tensor], Any],
        data: Any,
        mask: Any,
        folds: int = 3,
        **settings: Any,
    ) -> Self:
        """Train the model on all labels in `mask`, and the chooser on out-of-fold predictions.

        Args:
            train: `train(data, mask)` returns a new model trained on the nodes in its `mask`. Its
                `data.y` is −1 elsewhere. It is called `folds + 1` times; the first model, which
                sees all labels, becomes `.model`.
            data: A PyG `Data` with `x`, `edge_index` and the labels `y`.
            mask: The labelled nodes, as a bool mask or a list.
            folds: Into how many parts those are cut.
            settings: The other arguments of the constructor.
        """
        check_graph(data)
        self = cls(train, **settings)  # checks the settings before anything is trained
        labels = read_labels(data, as_mask(mask, data, "mask"))
        nodes = np.flatnonzero(labels != UNKNOWN)
        if not 2 <= folds <= len(nodes):
            raise CGIError(f"folds must lie between 2 and the {len(nodes)} labels, not {folds}.")

        def train_without(hidden: Any) -> Any:
            shown = labels.index_fill(0, torch.as_tensor(hidden), UNKNOWN)
            return train(with_labels(data, shown), (shown != UNKNOWN).to(data.x.device))

        self.model = train_without(nodes[:0])
        evidence, neighbourhood = self._evidence(self.model, data), Neighbourhood(data)
        classes = evidence.original.size(1)
        known = read_labels(data, labels != UNKNOWN, classes).numpy()
        fold_of, parts = deal_folds(known[nodes], folds, self.seed), []
        for held_out in (nodes[fold_of == fold] for fold in range(folds)):
            unseen = self._evidence(train_without(held_out), data, classes)
            parts.append(self._examples(Context(unseen, neighbourhood, known), held_out))
        return self._learn(data, Context(evidence, neighbourhood, known), parts)

    def predict(self, data: Any, known_mask: Any = None) -> Prediction:
        """Label every node of `data`.

        Args:
            data: A PyG `Data` with `x` `[N, F]` and `edge_index`.
            known_mask: The nodes whose `data.y` may inform their neighbours, and which keep that
                label. It is needed unless `data.x` is as it was in `fit`. Then the labels given to
                `fit` are used again, whatever the edges are now, and `data.y` is not read.
        """
        self._check_fitted()
        check_graph(data)
        evidence = self._evidence(self.model, data, len(self.transition_))
        self._check_model(data, evidence.original.argmax(1))
        usable, chances = self._usable_labels(data, known_mask), evidence.original.clone()
        votes, given = (self._votes, self._posteriors) if usable is self._labels else (None, None)
        if self.fallback_ is None:
            context = Context(evidence, Neighbourhood(data), usable, votes=votes)
            examples = self.chooser_.examples(context, np.arange(len(chances)))
            chances = torch.from_numpy(self.chooser_.probabilities(examples, evidence)).float()
        known = np.flatnonzero(usable != UNKNOWN)
        given = np.eye(chances.size(1))[usable[known]] if given is None else given[known]
        chances[known] = torch.from_numpy(given).float()
        fields = chances, evidence.original, evidence.isolated, evidence.uncertainty
        chances, original, isolated, uncertainty = (field.to(data.x.device) for field in fields)
        labels = chances.argmax(1)
        return Prediction(labels, chances, original, isolated, uncertainty, self.fallback_)

    def save(self, path: str | Path) -> None:
        """Write what was learned to one file, without the model and without pickles.

        Args:
            path: The file to write.
        """
        self._check_fitted()
        kinds = [kind for kind, chooser in CHOOSERS.items() if type(self.chooser) is chooser]
        options = dict(vars(self.chooser))
        classifier = options.pop("classifier", None)
        built_in = kinds and classifier is None
        names = ("samples", "drop_rate", "assessment_folds", "seed")
        header = {
            "chooser": kinds[0] if built_in else None,
            "options": options if built_in else repr(self.chooser if not kinds else classifier),
            "settings": {name: getattr(self, name) for name in names},
            "assessment": self.assessment_ and asdict(self.assessment_),
            "fallback": self.fallback_,
            "nodes": self._fingerprint,
            "edges": self._edges,
            "weights": self._weights,
        }
        state = self.chooser_.state() if self.fallback_ is None else {}
        arrays = {"labels": self._labels, "transition": self.transition_.numpy(), **state}
        if self._edges is not None:
            arrays["original"] = self._original
        optional = {"votes": self._votes, "posteriors": self._posteriors}
        arrays |= {name: values for name, values in optional.items() if values is not None}
        write_archive(Path(path), header, arrays)

    @classmethod
    def load(cls, path: str | Path, model: Any, chooser: Any = None) -> Self:
        """Read what `save` wrote.

        Args:
            path: The file that `save` wrote.
            model: The model that it was fitted to. A module with other weights is refused here, and
                another function by `predict`.
            chooser: Your own scikit-learn classifier, if you gave one, since it is not stored.
        """
        header, arrays = read_archive(Path(path))
        try:
            if header["chooser"] is not None:
                if chooser is not None:
                    raise CGIError(f"{path} holds its own chooser. Load it without `chooser`.")
                chooser = CHOOSERS[header["chooser"]](**header["options"])
            elif chooser is None:
                raise CGIError(f"{path} was fitted with {header['options']}. Pass it as `chooser`.")
            self = cls(model, chooser, **header["settings"])
            self._weights, self._posteriors = header.get("weights"), arrays.get("posteriors")
            if not same_weights(self._weights, weight_summary(model)):
                raise CGIError(
                    f"This is not the model that {path} was fitted to: its weights differ. Load "
                    "its weights first, or fit again."
                )
            self.assessment_ = header["assessment"] and _assessment(**header["assessment"])
            if (edges := header.get("edges")) is not None:
                self._edges, self._original = edges, arrays["original"]
            self.fallback_, self._fingerprint = header["fallback"], header["nodes"]
            self._labels, self.transition_ = arrays["labels"], torch.tensor(arrays["transition"])
            self.chooser_, self._votes = copy.copy(self.chooser), arrays.get("votes")
            if self.fallback_ is None:
                with preserved_random_state(torch.device("cpu")):
                    self.chooser_.restore(arrays, self.seed)
        except (KeyError, TypeError) as error:
            raise CGIError(f"{path} is damaged, or was saved with another chooser.") from error
        return self

    def _evidence(self, model: Any, data: Any, classes: int | None = None) -> Evidence:
        evidence = model
        if not isinstance(model, Evidence):
            evidence = intervene(model, data, self.samples, self.drop_rate, self.seed)
        found = list(evidence.original.shape)
        if found != (expected := [len(data.x), classes or found[1]]):
            raise CGIError(f"The predictions have shape {found}, but {expected} is needed.")
        return evidence

    def _controls(self) -> list[Chooser]:
        """The control that `assessment_` needs, if it needs one."""
        is_control = isinstance(self.chooser, StackedChooser) and not self.chooser.intervention
        return [control_for(self.chooser)] if self.assessment_folds and not is_control else []

    def _examples(self, context: Context, nodes: Array) -> list[Examples]:
        return [each.examples(context, nodes) for each in (self.chooser, *self._controls())]

    def _learn(self, data: Any, context: Context, parts: list[list[Examples]]) -> Self:
        examples, *others = map(Examples.join, zip(*parts, strict=True))
        control = next(zip(self._controls(), others, strict=True), None)
        chooser, assessment = copy.copy(self.chooser), None
        with preserved_random_state(torch.device("cpu")):
            if (shortage := chooser.shortage(examples)) is None:
                chooser.fit(examples, self.seed)
            if self.assessment_folds:
                folds = self.assessment_folds
                assessment = assess(self.chooser, examples, folds, self.seed, control)
        self.chooser_, self.assessment_ = chooser, assessment
        self.transition_ = torch.tensor(context.transition)
        self._labels, self._votes = context.labels, context.votes
        self._posteriors, self._weights = context.posteriors, weight_summary(self.model)
        self._fingerprint, self._edges = node_fingerprint(data), edge_fingerprint(data)
        self._original = context.evidence.original.argmax(1).numpy()
        self.fallback_ = shortage and (
            f"CGI keeps the original prediction: {shortage}. Hold out more labelled nodes."
        )
        if self.fallback_:
            warnings.warn(self.fallback_, CGIWarning, stacklevel=3)
        return self

    def _usable_labels(self, data: Any, known_mask: Any) -> Any:
        if known_mask is not None:
            known = as_mask(known_mask, data, "known_mask")
            if known.any():
                return read_labels(data, known, len(self.transition_)).numpy()
        elif node_fingerprint(data) == self._fingerprint:
            return self._labels
        elif self.fallback_ is None:
            raise CGIError(
                "These nodes' features are not those that were fitted on, so it is not known whose "
                "labels may be used. Pass known_mask to use some of data.y, or known_mask=[] to go "
                "without."
            )
        return np.full(len(data.x), UNKNOWN)

    def _check_model(self, data: Any, original: torch.Tensor) -> None:
        """On the fitted graph, the model must still predict what the chooser learned from."""
        if edge_fingerprint(data) != self._edges or len(original) != len(self._original):
            return
        changed = float(np.mean(original.numpy() != self._original))
        if changed > MOST_CHANGED and node_fingerprint(data) == self._fingerprint:
            raise CGIError(
                "This is not the model that CGI was fitted to: on the same graph, it gives "
                f"{changed:.0%} of the nodes another class. Load its weights, or fit again."
            )

    def _check_fitted(self) -> None:
        if not hasattr(self, "chooser_"):
            raise CGIError("This CausalInference is not fitted. Call fit(data, mask) first.")


def _uncertain(data: Any, evidence: Evidence, posteriors: Any, known: torch.Tensor) -> Context:
    classes = evidence.original.size(1)
    votes = targets = read_rows(posteriors, "posteriors", known, classes)
    if (candidates := getattr(data, "candidates", None)) is not None:
        votes = read_rows(candidates, "candidates", known, classes) * (evidence.original + 1e-3)
        votes = torch.nn.functional.normalize(votes, p=1)
    labels = targets.argmax(1).masked_fill(~known, UNKNOWN)
    return Context(evidence, Neighbourhood(data), labels.numpy(), targets.numpy(), votes.numpy())


def _assessment(over_control: dict[str, Any] | None = None, **counts: int) -> Assessment:
    lead = None if over_control is None else _assessment(**over_control)
    return Assessment(**counts, over_control=lead)


def _as_chooser(chooser: Any) -> Chooser:
    if isinstance(chooser, str) and chooser in CHOOSERS:
        return CHOOSERS[chooser]()
    return chooser if isinstance(chooser, Chooser) else ChoiceModel(chooser)
