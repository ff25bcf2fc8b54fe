"""Folders that look like runs of train.py, with made-up figures."""

import csv
import io
import uuid

from omegaconf import OmegaConf

from gpcd.records.results import read_results
from gpcd.reporting.tables.formats import render
from gpcd.reporting.tables.graph import View, graph_table
from gpcd.settings.checks import flatten
from gpcd.system.storage import write_json

DEFAULTS = {
    "dataset.name": "mine",
    "dataset.features": "given",
    "noise.name": "random",
    "split.val": 0.1,
    "split.test": 0.1,
    "trainer.epochs": 25,
    "recipe": "standard",
}
TWITTER = {"dataset.name": "graph_twitter", "dataset.split": "random"}


def nested(flat):
    config = OmegaConf.create()
    for key, value in flat.items():
        OmegaConf.update(config, key, value)
    return OmegaConf.to_container(config)


def fake(
    root, method, tests, changed=None, *, vals=None, defaults=None, data=None, first=0, more=None
):
    """One run a seed. Each of `tests` is an accuracy, None, "failed" or "not run"."""
    for seed, test in enumerate(tests, first):
        identity = {"method.name": method, "seed": seed, **(changed or {})}
        config = nested(DEFAULTS | (defaults or {}) | identity | {"out": f"{root}/secret"})
        claim = {"format_version": 1, "config": config, "identity": nested(identity)}
        folder = root / uuid.uuid4().hex
        write_json(folder / "config.json", claim)
        if test == "failed":
            write_json(folder / "failure.json", {"format_version": 1, "error": "no luck"})
        elif test != "not run":
            described = {"graphs": 100, "digest": f"of seed {seed}", "source": {"kind": "corpus"}}
            described["features"] = flatten(config)["dataset.features"]
            record = {
                "kind": "graph",
                "test_accuracy": test,
                "val": {"accuracy": vals[seed - first] if vals else 0.5, "vote_share": 0.25},
                "selection": {"criterion": "accuracy", "epoch": 1},
                "data": described | (data or {}),
                "history": [{"epoch": 1}],
                "versions": {"commit": "abc1234"},
            }
            write_json(folder / "result.json", claim | record | (more or {}))


def sheet_of(root, **view):
    return graph_table(read_results([root]), View(**view))


def cells_of(root, **view):
    """Each row's label, and the text of its cells."""
    rows = sheet_of(root, **view).rows
    return {label.text: [f"{e.text} {e.after}".strip() for e in row] for label, *row in rows}


def lines_of(root, **view):
    """The CSV of a table with one column, by row."""
    text = render([sheet_of(root, **view)], "csv")
    return {line["row"]: line for line in csv.DictReader(io.StringIO(text))}
