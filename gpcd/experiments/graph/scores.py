"""All that a graph run measures once its model is fixed, and the lines that report it."""

from pathlib import Path
from typing import Any

from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.experiments.resolution import resolution_scores, set_scores
from gpcd.labels.calibration import Blend
from gpcd.losses import candidate_weights
from gpcd.members.network import GraphNetwork
from gpcd.methods.gpcd import BEFORE_CAUSES
from gpcd.metrics import accuracy, calibration_error, class_balanced, per_class, vote_share
from gpcd.model.pipeline import GraphFit, Prepared
from gpcd.records.record import Record
from gpcd.review import resolution_summary, review_summary
from gpcd.review.measures import interval
from gpcd.training import Result
from gpcd.training.selection import label_scores

_TEST_FIGURES = {
    "test_balanced_accuracy": "balanced accuracy",
    "test_auc": "AUC",
    "test_average_precision": "average precision",
}
_RULES = {"candidates": "which the validation candidates alone would choose", "final": "the last"}
_BEFORE_CAUSES = "That epoch comes before any cause was extracted, so no cause shaped this model"


def test_scores(data: Prepared, fit: GraphFit, coverage: float) -> dict[str, Any]:
    y, ensemble = data.dataset.y, fit.model.ensemble
    test = (data.splits == TEST) & (y != UNKNOWN)
    logits = fit.fit.logits[test]
    tested: dict[str, Any] = {
        "accuracy": accuracy(logits, y[test]),
        **class_balanced(logits, y[test]),
    }
    if test.any():
        tested["calibration_error"] = calibration_error(logits.softmax(1), y[test])
    tested |= {f"set_{k}": v for k, v in set_scores(ensemble, logits, y[test], coverage).items()}
    tested["classes"] = per_class(logits, y[test], data.dataset.class_names)
    return {f"test_{name}": value for name, value in tested.items()}


def scores(data: Prepared, fit: GraphFit, coverage: float) -> dict[str, Any]:
    y, ensemble, result = data.dataset.y, fit.model.ensemble, Result(**fit.training)
    return {
        **test_scores(data, fit, coverage),
        "test_accuracy_by": _accuracy_by(data, fit, result),
        "epoch_by": result.epoch_by,
        "val": result.history[result.best_epoch - 1]["val"] if result.history else _val(data, fit),
        "resolved_training_labels": resolution_scores(ensemble, y, data.splits == TRAIN, "graph"),
        "committee": (chosen := fit.committee) and chosen | _members(data, fit),
    }


def _val(data: Prepared, fit: GraphFit) -> dict[str, float]:
    """Without epochs, the validation scores are those of the held-out logits."""
    val = data.splits == VAL
    return label_scores(
        fit.model.ensemble.updatable.logits[val], data.candidates[val], data.dataset.y[val]
    )


def _accuracy_by(data: Prepared, fit: GraphFit, result: Result) -> dict[str, float | None]:
    """Test accuracy at the epoch that each rule picks. None where there is no such epoch."""
    test, fits = data.splits == TEST, fit.fit.fits
    selected = [rule for rule, epoch in result.epoch_by.items() if epoch == result.best_epoch]
    logits = dict.fromkeys(selected if result.history else result.epoch_by, fit.fit.logits[test])
    if network := fits.get(GraphNetwork.name):
        for rule, own in network.report["test_logits_by"].items():
            members = [own if each is network else each.logits[test] for each in fits.values()]
            logits[rule] = fit.model.ensemble.blend(members)
    return {
        rule: accuracy(logits[rule], data.dataset.y[test]) if rule in logits else None
        for rule in result.epoch_by
    }


def _members(data: Prepared, fit: GraphFit) -> dict[str, Any]:
    """The committee beside its members and the simple rivals, on graphs that they have not seen."""
    y, votes, test = data.dataset.y, data.candidates, data.splits == TEST
    problem, ensemble = fit.fit.problem, fit.model.ensemble
    voted, val = problem.annotations.voted, (data.splits == VAL) & (y != UNKNOWN)

    def figures(name: str, logits: Tensor, held_out: Tensor | None) -> dict[str, Any]:
        found = (
            {} if held_out is None else {"vote_share": vote_share(held_out[voted], votes[voted])}
        )
        if held_out is not None and val.any():
            found["accuracy"] = float((held_out.argmax(1) == y)[val].double().mean())
        tested = accuracy(logits[test], y[test])
        return {"weight": ensemble.weights.get(name), "val": found, "test_accuracy": tested}

    members = {"committee": figures("committee", fit.fit.logits, ensemble.updatable.logits)}
    for name, member in fit.fit.fits.items():
        rows, logits, held_out = member.covered & voted, member.logits, member.held_out
        if rows.any():
            alone = Blend.fit([held_out[rows]], problem.evidence[rows])
            logits, held_out = alone([logits]), alone([held_out])
        members[name] = figures(name, logits, held_out if rows.equal(voted) else None)
    commonest = candidate_weights(votes[voted]).sum(0).expand_as(votes)
    members["commonest class"] = figures("commonest class", commonest, commonest)
    resolved = ensemble.updatable.resolved.argmax(1, keepdim=True)
    differs = votes.gather(1, resolved)[:, 0] < votes.amax(1)
    return {
        "members": members,
        "against_majority": int(differs[voted].sum()),
        "voted": int(voted.sum()),
    }


def summary(record: Record, folder: Path) -> str:
    """A few lines for the terminal."""
    config, (criterion, epoch) = record["config"], record["selection"].values()
    names = ", ".join(f"{key} {config[key]['name']}" for key in ("dataset", "noise", "method"))
    chosen = f"validation {criterion} {record['val'][criterion]:.4f}" if criterion != "last" else ""
    test, kept = record["test_accuracy"], f"Kept epoch {epoch} of {len(record['history'])}"
    others = [f", {name} {record[k]:.2%}" for k, name in _TEST_FIGURES.items() if record.get(k)]
    lines = [
        f"{names}, seed {config['seed']}",
        kept + (f", with {chosen}" if chosen else "") if epoch else "No network was trained",
        *[_BEFORE_CAUSES] * (BEFORE_CAUSES in record["report"]),
        *(_committee_lines(record) if record.get("committee") else []),
        *(review_summary(record["review"]) if "review" in record else []),
        "No test graph has a true label"
        if test is None
        else f"Test accuracy {test:.2%}{_interval(record)}{''.join(others)}",
        *_other_epochs(record),
        f"Took {record['seconds']:.0f} s. The results are in {folder}",
    ]
    return "\n".join(lines)


def _interval(record: Record) -> str:
    count = sum(map(sum, record["test_classes"]["confusion"]))
    low, high = interval(record["test_accuracy"], count)
    return f" (95% interval {low:.1%} to {high:.1%}, on {count:,})"


def _other_epochs(record: Record) -> list[str]:
    parts = [
        f"{value:.2%} at epoch {record['epoch_by'][rule]}, {_RULES[rule]}"
        for rule, value in record.get("test_accuracy_by", {}).items()
        if rule in _RULES and value is not None and record["history"]
    ]
    return [f"  {'; '.join(parts)}"] if parts else []


def _committee_lines(record: Record) -> list[str]:
    committee, resolution = record["committee"], record["resolved_training_labels"]
    weights = ", ".join(f"{name} {weight:.2f}" for name, weight in committee["weights"].items())
    parts = [f"{k['kind']} on {k['view']}" for k in committee["kernels"] if k["weight"]]
    kernels = ", ".join(parts + ["a forest"] * bool(committee["forest"]))
    lines = [
        f"Weights: {weights} ({kernels or 'no kernel helps'}); "
        f"feedback {committee['feedback']:.2f}",
        *(
            f"The {name} added nothing on the validation graphs, so its folds were not trained"
            for name in committee.get("unused", ())
        ),
        f"  {'':<17}{'Held-out vote share':>19}{'Test accuracy':>15}",
    ]
    for name, member in committee["members"].items():
        share, test = (
            "-" if value is None else f"{value:.1%}"
            for value in (member["val"].get("vote_share"), member["test_accuracy"])
        )
        lines.append(f"  {name:<17}{share:>19}{test:>15}")
    lines.append(
        f"{committee['against_majority']:,} of {committee['voted']:,} resolved labels differ from "
        "the majority vote"
    )
    return lines + resolution_summary(resolution)
