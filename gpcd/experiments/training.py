"""What `gpcd train` runs: a graph classifier or, on files with one graph, a node classifier."""

import inspect
from pathlib import Path

from gpcd.data import load_node_files
from gpcd.data.files.inputs import holds_one_graph
from gpcd.data.files.options import Options
from gpcd.errors import UserError
from gpcd.experiments.graph import run as graphs
from gpcd.records.folders import Run
from gpcd.records.record import Record
from gpcd.settings.groups import Config

_USUAL = {"method": "gpcd_plus", "encoder": "residual", "noise": "auto"}


def plan_run(raw: Config) -> Run:
    dataset = raw["dataset"]
    own = dataset.get("_target_") == "gpcd.data.load_files" and dataset.get("path")
    if not (own and holds_one_graph(str(dataset["path"]), Options.of(dataset))):
        return graphs.plan_run(raw)
    from gpcd.experiments.node import run as nodes

    return nodes.plan_run(_for_nodes(raw))


def preview(config: Config) -> str:
    from gpcd.experiments.node import run as nodes

    return (nodes if "chooser" in config else graphs).preview(config)


def summary(record: Record, folder: Path) -> str:
    if record["kind"] == "graph":
        return graphs.summary(record, folder)
    from gpcd.experiments.node import run as nodes

    return nodes.summary(record, folder)


def _for_nodes(raw: Config) -> Config:
    """The config of causal_inference.py, without CGI's experiment."""
    dataset = raw["dataset"]
    unfit = [key for key, usual in _USUAL.items() if raw[key].get("name") != usual]
    unfit += ["knowledge"] * any(raw["knowledge"].values())
    unfit += [
        f"dataset.{key}" for key in ("targets", "multilabel", "edge_features") if dataset.get(key)
    ]
    if unfit:
        raise UserError(
            f"{dataset['path']} holds one graph, whose nodes are to be classified. {unfit[0]} is "
            "for whole graphs, so leave it out. `committee` chooses the models for nodes."
        )
    known = inspect.signature(load_node_files).parameters
    loader = {"name": dataset["name"], "_target_": "gpcd.data.load_node_files"}
    return {
        **{key: raw[key] for key in ("seed", "device", "out", "runs", "track", "coverage")},
        "committee": ["network"] if raw["committee"] == "none" else raw["committee"],
        "dataset": loader | {key: value for key, value in dataset.items() if key in known},
        "model": {"name": "appnp", "_target_": "gpcd.cgi.APPNP"},
        "chooser": {"name": "stacked", "_target_": "gpcd.cgi.StackedChooser"},
        "trainer": {},
        "cgi": False,
    }
