"""From prepared graphs and plain settings to a model and resolved labels."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpcd.data.audit import audit, unused_inputs, warn_of_ignored_classes
from gpcd.data.dataset import VAL, GraphDataset
from gpcd.data.duplicates import copies
from gpcd.data.features import Features
from gpcd.data.splits import SplitConfig, split_units
from gpcd.ensemble.fitting import FEWEST_ITEMS, EnsembleFit, fit_ensemble
from gpcd.ensemble.member import Member, Problem
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.labels.annotations import Annotations
from gpcd.labels.calibration import log_likelihoods
from gpcd.labels.votes import Votes
from gpcd.members.cheap import CheapLearner
from gpcd.members.committee import Committee, classifier_of, named
from gpcd.members.design import Design
from gpcd.members.estimator import Estimator
from gpcd.members.network import GraphNetwork
from gpcd.model.stored import Model
from gpcd.nn.calling import Calling
from gpcd.review import audited

COMMITTEE_FOLDS = 3
_FEWEST_DISTINCT = 20  # graphs; with fewer, a new graph is surely a copy of one of them
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """`graphs` are the data set's, with `features` applied. `candidates` is `[G, D]`."""

    dataset: GraphDataset
    features: Features
    graphs: PackedGraphs
    splits: Tensor
    candidates: Tensor
    calling: Calling = field(default_factory=Calling)

    @property
    def votes(self) -> Votes | None:
        """Who cast the votes in `candidates`, unless those are simulated."""
        own = self.dataset.candidates
        return self.dataset.votes if own is not None and own.equal(self.candidates) else None

    def annotations(
        self, revealed: Tensor | None = None, *, at_random: bool = False
    ) -> Annotations:
        """With the data set's reviews as answers, and the true labels `revealed` `[G]`, or -1.

        Answers may have been chosen for being hard. So they count as a random sample only if they
        are the audit's, or were revealed `at_random`.
        """
        answers = torch.full_like(self.splits, -1) if revealed is None else revealed
        sampled = (answers >= 0) & at_random
        if (reviewed := self.dataset.reviewed) is not None:
            answers = reviewed.where(reviewed >= 0, answers)
        sampled |= audited(self.dataset.graph_ids, self.candidates.any(1), answers)
        return Annotations.of(self.candidates, self.votes, answers, sampled)


@dataclass(frozen=True)
class Plan:
    """Checked settings. `prior` and `noise_matrix` are side knowledge, as the user states it."""

    network: GraphNetwork
    committee: Committee
    seed: int
    split: SplitConfig = field(default_factory=SplitConfig)
    prior: Sequence[float] | None = None
    noise_matrix: Sequence[Sequence[float]] | None = None


class Oracle(NamedTuple):
    """What a marked study makes of true training labels: other candidates, or other graphs."""

    candidates: Tensor | None = None
    graphs: PackedGraphs | None = None


class GraphFit(NamedTuple):
    """A model, how its ensemble came about, and what was noticed in the data."""

    model: Model
    fit: EnsembleFit
    audit: dict[str, Any]

    @property
    def training(self) -> dict[str, Any]:
        """The fields of the main network's `Result`. Without a network there are no epochs."""
        if network := self.fit.fits.get(GraphNetwork.name):
            return dict(network.report["training"])
        return {"criterion": "last", "best_epoch": 0, "history": [], "report": {}}

    @property
    def committee(self) -> dict[str, Any] | None:
        """What the held-out likelihood chose, in plain values."""
        if self.model.committee == "none":
            return None
        reports = {k: v for fit in self.fit.fits.values() for k, v in fit.report.items()}
        defaults = {"kernels": [], "forest": 0.0, "folds": 0, "feedback": 0.0}
        problem, items = self.fit.problem, self.model.ensemble.updatable
        found = log_likelihoods(items.logits, problem.evidence)[problem.labelled]
        return {key: reports.get(key, value) for key, value in defaults.items()} | {
            "weights": self.model.ensemble.weights,
            "unused": self.fit.unused,
            "log_likelihood": {"committee": float(found.mean())},
        }


def learn(
    data: Prepared,
    annotations: Annotations,
    plan: Plan,
    oracle: Oracle = Oracle(),  # noqa: B008
) -> GraphFit:
    """Audit the data, and fit the plan's members to the `annotations` of its training graphs."""
    keys, learned, committee = copies(data.dataset), annotations, plan.committee
    if oracle.candidates is not None:
        learned = replace(annotations, candidates=oracle.candidates, votes=None)
    findings = audit_of(data, keys, plan.network.trainer.progress)
    problem = posed(data, learned, plan, keys, annotations.labelled)
    if committee != "none" and len(problem.labelled) < FEWEST_ITEMS:
        if committee != "auto":
            raise UserError(
                f"A committee needs {FEWEST_ITEMS} labelled graphs. Use committee=none."
            )
        _log.info("Fewer than %d graphs have labels, so there is no committee", FEWEST_ITEMS)
        plan = replace(plan, committee="none")
    members, data = members_of(plan, data), replace(data, graphs=oracle.graphs or data.graphs)
    return fitted(
        data, annotations, plan, problem, members, keys, skip=committee == "auto"
    )._replace(audit=findings)


def posed(
    data: Prepared, annotations: Annotations, plan: Plan, keys: Tensor, labelled: Tensor
) -> Problem:
    """What the members may know. `keys` are the graphs' `copies`."""
    few, dataset = len(keys[labelled].unique()) < _FEWEST_DISTINCT, data.dataset
    groups = split_units(
        dataset, replace(plan.split, duplicates="anywhere") if few else plan.split, keys
    )
    prior, matrix = _checked_knowledge(dataset.class_names, plan)
    val_y = dataset.y[data.splits == VAL]
    return Problem.of(
        annotations,
        data.splits,
        plan.seed,
        groups=groups,
        val_y=val_y,
        prior=prior,
        noise_matrix=matrix,
    )


def members_of(plan: Plan, data: Prepared) -> list[Member]:
    """The cheap learner comes first, to teach the others, and the network last."""
    committee, network, own_width = plan.committee, plan.network, data.features.own_width
    usual = {"auto": ["cheap", "network"], "none": ["network"]}
    listed = named(usual[committee] if isinstance(committee, str) else committee)
    members: dict[str, Member] = {
        "cheap": CheapLearner(own_width, network.trainer.progress, network.device)
    }
    for name, entry in listed.items():
        if not isinstance(entry, str):
            members[name] = Estimator(name, classifier_of(entry), own_width)
    design = replace(network.design, calling=data.calling)
    members["network"] = replace(network, design=design, folds_predict=committee != "none")
    return [member for name, member in members.items() if name in listed]


def fitted(
    data: Prepared,
    annotations: Annotations,
    plan: Plan,
    problem: Problem,
    members: Sequence[Member],
    keys: Tensor,
    *,
    skip: bool,
) -> GraphFit:
    """The members' ensemble as a model, without an audit. `skip` leaves useless members out."""
    dataset, committee, trainer = data.dataset, plan.committee, plan.network.trainer
    fit = fit_ensemble(
        members,
        data.graphs,
        problem,
        annotations,
        keys,
        calibrate=committee != "none",
        skip_useless=skip,
        reads_truth=trainer.reads_true_labels,
    )
    reader = dataset.reader
    if "descriptors" in reader and [*fit.ensemble.members] == [GraphNetwork.name]:
        reader = reader | {"descriptors": []}  # which prediction then does not compute
    described = data.features, dataset.class_names, reader, asdict(trainer)
    names = committee if isinstance(committee, str) else list(named(committee))
    model = Model(fit.ensemble, names, *described).with_own_rule(refit=True)
    warn_of_ignored_classes(
        dataset.class_names, fit.logits, problem.annotations.candidates, problem.labelled
    )
    return GraphFit(model, fit, {})


def refuse_unused_knowledge(design: Design, committee: Committee, stated: bool) -> None:
    """`stated` says whether there is a prior or a noise matrix. Any method can use true labels."""
    if stated and committee == "none" and not design.method_class.uses_knowledge:
        raise UserError(
            f"{design.method['name']} cannot use a prior or a noise matrix. Leave that out, or use "
            "gpcd_plus or committee=auto."
        )


def audit_of(data: Prepared, keys: Tensor, progress: bool) -> dict[str, Any]:
    dataset = data.dataset
    findings = audit(dataset, data.candidates, data.splits, keys)
    findings["warnings"] += unused_inputs(dataset.graphs, data.graphs)
    if progress:
        sizes = ", ".join(f"{count} {name}" for name, count in findings["splits"].items() if count)
        _log.info("%d graphs (%s), %d classes", len(dataset), sizes, dataset.num_classes)
    for warning in findings["warnings"]:
        warnings.warn(warning, stacklevel=5)
    return findings


def _checked_knowledge(names: Sequence[str], plan: Plan) -> tuple[Tensor | None, Tensor | None]:
    """The prior, scaled to sum to 1, and the noise matrix, each checked against the classes."""
    classes, shares, matrix, order = len(names), None, None, f"in the order {', '.join(names)}"
    if (prior := plan.prior) is not None:
        shares = torch.tensor(list(prior), dtype=torch.float32)
        if shares.shape != (classes,) or not (shares.isfinite() & (shares > 0)).all():
            raise UserError(f"The prior needs {classes} positive shares, {order}; got {prior}.")
        shares /= shares.sum()
    if (rows := plan.noise_matrix) is not None:
        if [len(row) for row in rows] != [classes] * classes:
            raise UserError(f"The noise matrix needs {classes} rows of {classes} values, {order}.")
        matrix = torch.tensor([list(row) for row in rows], dtype=torch.float32)
        votes = torch.allclose(matrix.sum(1), torch.ones(classes), atol=0.02)
        if not (((matrix >= 0) & (matrix <= 1)).all() and (votes or (matrix.diag() == 1).all())):
            raise UserError(
                "The noise matrix holds probabilities, and either has a diagonal of 1 (how often "
                "each class joins a set) or rows that sum to 1 (where one vote goes)."
            )
    return shares, matrix
