"""A round of labelling that trains nothing: from votes alone, or from a finished run."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.data.dataset import unknown_labels
from gpcd.data.files.labelled import read_own_labels
from gpcd.data.files.options import Options
from gpcd.data.files.votes import read_votes
from gpcd.data.listing import Listing
from gpcd.data.reading.categories import positions, some
from gpcd.data.reading.folders import File
from gpcd.ensemble.ensemble import Ensemble
from gpcd.ensemble.items import Items
from gpcd.errors import UserError
from gpcd.experiments.resolution import resolution_scores, round_of, write_resolution
from gpcd.labels.annotations import Annotations
from gpcd.labels.calibration import Blend
from gpcd.labels.model import LabelModel
from gpcd.labels.votes import Votes
from gpcd.model.nodes import holds_nodes, read_node_model
from gpcd.model.stored import read_graph_model
from gpcd.records.record import (
    IDS,
    RESULT,
    Record,
    read_nodes,
    read_predictions,
    read_record,
    versions,
)
from gpcd.review import resolution_summary, review_summary
from gpcd.review.round import Earlier
from gpcd.review.worksheet import WORKSHEET
from gpcd.settings.groups import Config
from gpcd.system.storage import check_version, read_json, read_tensors, write_json, write_tensors

ROUND, STATE, FORMAT_VERSION = "round.json", "round.pt", 1
_FILE_LOADERS = ("gpcd.data.load_files", "gpcd.data.load_node_files")


@dataclass(frozen=True)
class Project:
    """All that one round hands to the next.

    Attributes:
        about: `unit`, `classes`, `ids`, `descriptions`, the `rows` of the outputs, the browser's
            `keys`, and where the labels lie: the `run`, its `dataset`, or a file of `votes`.
        ensemble: Without members. Its items have the votes and answers.
        reviewed: `[N]`; an expert's answers, or -1. Other answers are declared true labels.
        read: `[N]`; the answers that the data's own `reviewed.csv` had when it was last read.
        added: The votes that came in further files.
        y: `[N]`; true labels, or -1. They only measure.
    """

    about: dict[str, Any]
    ensemble: Ensemble
    reviewed: Tensor
    read: Tensor
    added: Annotations | None
    y: Tensor

    @classmethod
    def of(cls, folder: Path, target: str | None) -> Self:
        """From an earlier round, or a finished run."""
        if not (folder / STATE).is_file():
            return cls._of_run(folder, target)
        check_version(state := read_tensors(folder / STATE), FORMAT_VERSION, folder / STATE)
        added = state["added"] and Annotations.from_state(state["added"])
        ensemble = Ensemble.from_state(state["ensemble"], {})
        return cls(state["about"], ensemble, state["reviewed"], state["read"], added, state["y"])

    @classmethod
    def _of_run(cls, folder: Path, target: str | None) -> Self:
        record, place = read_record(folder), folder
        classes, targets = record["data"]["classes"], record.get("targets", {})
        if target not in (targets or [None]):
            raise UserError(
                f"Set target to one of this run's targets: {some([*targets], 20) or 'it has none'}."
            )
        if holds_nodes(folder):
            state, y = read_node_model(folder)["nodes"], read_nodes(folder)["labels"]
        else:
            state = read_graph_model(folder, targets=True)
            if target is not None:
                state, classes = state["targets"][target], targets[target]["classes"]
                place = folder / targets[target]["folder"]
            y = read_predictions(place)["y"]
        ensemble = Ensemble.from_state(state["ensemble"] | {"members": {}}, {})
        reviewed, listed = unknown_labels(len(ensemble.updatable.keys)), read_json(place / IDS)
        sheet = read_json(place / WORKSHEET)
        answers = dict(sheet["answers"])
        reviewed[positions(answers, listed["ids"])] = torch.tensor(
            [*answers.values()], dtype=torch.long
        )
        dataset = record["config"]["dataset"]
        own = (
            dataset["_target_"] in _FILE_LOADERS
            and record["config"].get("noise", {}).get("name", "auto") == "auto"
        )
        about = {key: listed.get(key) for key in ("ids", "noun", "descriptions", "rows")} | {
            "unit": sheet["unit"],
            "classes": classes,
            "keys": sheet["keys"],
            "run": str(folder.resolve()),
            "target": target,
            "dataset": dataset
            | {"path": str(Path(listed["cwd"], Path(dataset["path"]).expanduser()))}
            if own
            else None,
        }
        return cls(about, ensemble, reviewed, reviewed, None, torch.from_numpy(y))

    def save(self, folder: Path) -> None:
        parts = {"ensemble": self.ensemble.state(), "added": self.added and self.added.state()}
        write_tensors(folder / STATE, vars(self) | parts | {"format_version": FORMAT_VERSION})


def resolve_round(
    out: Path,
    run: Path | None,
    files: dict[str, File],
    settings: Config,
    target: str | None,
    settled: float,
) -> Record:
    """Write a round's files in `out`, and return its record.

    Args:
        files: Further `labels`, `reviewed` and `truth`.
        settings: How to read them: `dataset` keys.
    """
    started, notes, earlier = time.perf_counter(), list[str](), None
    if run is None:
        project = _from_votes(files, settings, notes)
    else:
        project = Project.of(run, target)
        items, about = project.ensemble.updatable, project.about
        labels = [about["classes"][c] for c in items.resolved.argmax(1).tolist()]
        counts = (
            int(items.annotations.candidates.sum(1).ceil().sum()),
            int(items.annotations.answered.sum()),
        )
        earlier = Earlier(dict(zip(about["ids"], labels, strict=True)), *counts)
        project = _updated(project, files, settings, notes)
    about, ensemble = project.about, project.ensemble
    rows = about["rows"] and Listing(about["rows"][0], torch.tensor(about["rows"][1]).numpy())
    told = {key: about[key] for key in ("unit", "noun", "descriptions")}
    told |= {"reviewed": project.reviewed, "settled": settled, "earlier": earlier}
    state = round_of(ensemble, about["ids"], about["classes"], **told)
    review = write_resolution(out, state, rows, about["keys"])
    replace(project, about=about | {"keys": read_json(out / WORKSHEET)["keys"]}).save(out)
    record = {
        "format_version": FORMAT_VERSION,
        "kind": "round",
        "run": about.get("run"),
        "target": about.get("target"),
        "config": {
            "run": run and str(run),
            **{k: str(f) for k, f in files.items()},
            "dataset": settings,
            "settled": settled,
        },
        "data": {"classes": about["classes"], "items": len(about["ids"])},
        "notes": list(dict.fromkeys(notes)),
        "resolved": resolution_scores(ensemble, project.y, project.y >= 0, about["unit"]),
        "review": review,
        "seconds": time.perf_counter() - started,
        "versions": versions(),
    }
    write_json(out / ROUND, record)
    return record


def read_round(folder: Path) -> Record:
    check_version(record := read_json(folder / ROUND), FORMAT_VERSION, folder / ROUND)
    return record | {"folder": folder}


def check_out(out: Path, run: Path | None) -> None:
    """A round goes in a new folder, or takes the place of another round."""
    if run is not None and out.resolve().is_relative_to(run.resolve()):
        raise UserError(f"out={out} would change the earlier run. Name a folder outside it.")
    if (
        out.is_file()
        or (out / RESULT).exists()
        or (any(out.glob("[!.]*")) and not (out / STATE).exists())
    ):
        raise UserError(f"{out} holds other files. Set `out` to a new folder.")


def summary(record: Record, folder: Path) -> str:
    lines = review_summary(record["review"]) + resolution_summary(record["resolved"])
    return "\n".join([*lines, f"Took {record['seconds']:.0f} s. The results are in {folder}"])


def _annotations(labels: dict[str, Any]) -> Annotations:
    shape = len(labels["y"]), len(labels["class_names"])
    candidates = torch.zeros(shape) if labels["candidates"] is None else labels["candidates"]
    return Annotations.of(candidates, labels["votes"], labels["reviewed"])


def _from_votes(files: dict[str, File], settings: Config, notes: list[str]) -> Project:
    read = read_votes(files, Options.of(settings))
    given, listing = _annotations(read.labels), read.given.listing(read.ids, read.unit)
    notes += read.given.notes
    about = {
        "unit": read.unit,
        "noun": read.noun,
        "classes": read.labels["class_names"],
        "ids": read.ids,
        "descriptions": read.descriptions,
        "rows": [listing.ids, listing.items.tolist()],
        "keys": [],
        "dataset": settings,
    }
    return Project(
        about,
        _without_model(given),
        given.answers,
        unknown_labels(len(read.ids)),
        None,
        read.labels["y"],
    )


def _without_model(given: Annotations) -> Ensemble:
    logits, blend = torch.zeros_like(given.candidates), Blend(torch.ones(0), torch.zeros(0))
    items = Items(torch.arange(len(logits)), given, logits, logits, False)
    return Ensemble({}, blend, LabelModel.fit(given), None, items).taught()


def _updated(
    project: Project, files: dict[str, File], settings: Config, notes: list[str]
) -> Project:
    """With the votes and answers that lie with the run's data today, and those of the `files`."""
    stored = project.about.get("dataset") or {}
    changes = settings | {"columns": stored.get("columns", {}) | settings.get("columns", {})}
    options = Options.of(stored | changes | {"classes": project.about["classes"]})
    if "run" not in project.about and "labels" in files:
        project = _grown(project, read_votes({"labels": files["labels"]}, options).ids)
    about, given = project.about, project.ensemble.updatable.annotations
    reviewed, read, added, y = project.reviewed, project.read, project.added, project.y
    if "path" in stored and Path(stored["path"]).exists():
        own = options if about["target"] is None else Options.of(stored | changes)
        today = _today(stored["path"], own, about, notes)
        reviewed = today.answers.where(today.answered & (today.answers != read), reviewed)
        read, votes = today.answers, _joined(today, added) if added else today
        if today.voted.any():
            given = replace(given, candidates=votes.candidates, votes=votes.votes)
    elif "path" in stored:
        notes.append(f"The run's data is no longer at {stored['path']}, so its stored votes count.")
    if files:
        known = {key: getattr(options, key) for key in ("classes", "ordinal", "missing")}
        plain = Options.of(settings | known) if "run" in about or "labels" not in files else options
        more = read_votes(
            files, plain, about["ids"], unit=about["unit"], target=about.get("target")
        )
        new, notes[:] = _annotations(more.labels), notes + more.given.notes
        reviewed, y = (
            new.answers.where(new.answered, reviewed),
            more.labels["y"].where(more.labels["y"] >= 0, y),
        )
        if new.voted.any():
            given, added = _joined(given, new), _joined(added, new) if added else new
    ensemble = project.ensemble.update(given.extended(None, reviewed))
    return Project(about, ensemble, reviewed, read, added, y)


def _today(path: str, options: Options, about: dict[str, Any], notes: list[str]) -> Annotations:
    ids, labels, told = read_own_labels(path, options, about["unit"])
    if sorted(ids) != sorted(about["ids"]):
        raise UserError(
            f"{path} no longer has the same {about['unit']}s as the run: "
            f"{some(sorted({*ids} ^ {*about['ids']}))} differ. Train again."
        )
    notes += told
    labels = labels if about["target"] is None else labels[about["target"]]
    if labels["class_names"] != about["classes"]:
        raise UserError(f"{path} now has the classes {labels['class_names']}. Train again.")
    return _annotations(labels).merged(torch.from_numpy(positions(ids, about["ids"])), len(ids))


def _joined(old: Annotations, new: Annotations) -> Annotations:
    """An annotator's new vote replaces their old one on that item.

    Unsigned votes add up, unless the new table repeats all the old ones.
    """
    votes, earlier = (each.votes or Votes.unsigned(each.candidates) for each in (new, old))
    unsigned = [v.signed(False).counts(*new.candidates.shape) for v in (votes, earlier)]
    if (unsigned[0] >= unsigned[1]).all():
        earlier = earlier.signed(True)
    return replace(old, votes=earlier).extended(
        votes, torch.full_like(old.answers, -1), revise=True
    )


def _grown(project: Project, ids: list[str]) -> Project:
    """Without a model, a later round can bring new items."""
    about, known = project.about, set(project.about["ids"])
    if not (new := [name for name in ids if name not in known]):
        return project

    def longer(values: Tensor, fill: int = -1) -> Tensor:
        return torch.cat([values, values.new_full((len(new), *values.shape[1:]), fill)])

    def grown(given: Annotations) -> Annotations:
        return Annotations.of(longer(given.candidates, 0), given.votes, longer(given.answers))

    rows = [about["rows"][0] + new, [*about["rows"][1], *range(len(known), len(known) + len(new))]]
    told = about["descriptions"] and about["descriptions"] + [""] * len(new)
    return Project(
        about | {"ids": about["ids"] + new, "rows": rows, "descriptions": told},
        _without_model(grown(project.ensemble.updatable.annotations)),
        longer(project.reviewed),
        longer(project.read),
        project.added and grown(project.added),
        longer(project.y),
    )
