"""Store samples of what a release writes: `python tests/stored/write_samples.py FOLDER`.

Run it once, with the code of the release. The folder is never rewritten.
"""

import json
import os
import pickle
import random
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import torch

from gpcd import PartialLabelClassifier, cli
from gpcd.data import load_files
from gpcd.records import read_record

SHAPES = {"ring": nx.cycle_graph, "star": nx.star_graph, "wheel": nx.wheel_graph}
QUIET = "device=cpu trainer.progress=false"
OWN = f"train dataset=files dataset.path=votes encoder.widths=[4] {QUIET}"
SHORT = f"encoder.widths=[2] trainer.epochs=1 {QUIET}"
COMMANDS = {
    "own": f"{OWN} trainer.epochs=8 trainer.lr=0.03",
    "stopped": f"{OWN} trainer.epochs=6 trainer.lr=0.03 out=stopped",
    "node": "causal_inference dataset=files dataset.path=nodes model.hidden=4 trainer.epochs=30 "
    "train_per_class=5 validation_size=40 samples=5 device=cpu",
}
# Of these, only the folder's name, the claim on it and the data's digest are kept.
PINNED = [
    f"train {SHORT}",
    f"train method=gpcd_plus knowledge=prior noise=competitive seed=3 {SHORT}",
    f"train dataset=motif dataset.graphs_per_class=10 method=cc noise=flip noise.q=0.5 {SHORT}",
    f"train method=vote noise=annotators split.val=0.2 {SHORT}",
    f"train dataset=files dataset.path=votes method=cc resolve_folds=0 {SHORT}",
    "causal_inference cross_edges=0.3 model=gcn trainer.epochs=2 samples=2 device=cpu",
]
CLASSIFIERS = {
    "votes": {},
    "prior": {"prior": [0.3, 0.3, 0.4]},
    "flips": {"noise_matrix": [[1, 0.2, 0.4], [0.3, 1, 0.3], [0.1, 0.5, 1]]},
    "gpcd": {"method": "gpcd", "method_settings": {"pretrain_epochs": 2}},
}


def write_tables(folder, **tables):
    Path(folder).mkdir()
    for name, (columns, rows) in tables.items():
        pd.DataFrame(rows, columns=columns.split()).to_csv(f"{folder}/{name}.csv", index=False)


def write_inputs(draw):
    edges, nodes, votes, truth = [], [], [], []
    for number in range(60):
        shape = list(SHAPES)[number % 3]
        graph = SHAPES[shape](draw.randint(4, 7))
        edges += [(number, u, v) for u, v in graph.edges]
        nodes += [(number, node, round(draw.random(), 2), draw.choice("CN")) for node in graph]
        for annotator in "ABC":
            label = shape if draw.random() < 0.7 else draw.choice(list(SHAPES))
            votes.append((number, label, annotator))
        truth += [(number, shape)] * (number % 2)
    write_tables(
        "votes",
        edges=("graph source target", edges),
        nodes=("graph node charge element", nodes),
        labels=("graph label annotator", votes),
        truth=("graph label", truth),
    )
    graph = nx.planted_partition_graph(3, 30, 0.15, 0.03, seed=0)
    features = [(n, *(round(draw.gauss(n // 30 == c, 0.7), 2) for c in range(3))) for n in graph]
    write_tables(
        "nodes",
        edges=("source target", list(graph.edges)),
        nodes=("node a b c", features),
        labels=("node label", [(n, "xyz"[n // 30]) for n in graph]),
    )


def graphs_of(folder, counts=True):
    """The graphs in `folder`, with their votes or, without `counts`, their candidate sets."""
    data = load_files(folder)
    graphs = [data.graphs.to_data(i) for i in range(len(data))]
    for graph, votes in zip(graphs, data.candidates, strict=True):
        graph.candidates = (votes if counts else votes.clamp_max(1))[None]
    return graphs


def run(line, runs="runs"):
    with mock.patch.object(sys, "argv", ["gpcd", *shlex.split(line), f"runs={runs}"]):
        cli.main()


def write_stopped_run():
    """Interrupt a run after its third epoch. Returns the losses of the unbroken run."""
    run(COMMANDS["stopped"])
    losses = [entry["loss"] for entry in read_record("stopped")["history"]]
    shutil.rmtree("stopped")
    save, saves = torch.save, []

    def mortal_save(*arguments):
        saves.append(save(*arguments))
        if len(saves) > 3:
            raise KeyboardInterrupt

    with mock.patch("torch.save", mortal_save):
        try:
            run(COMMANDS["stopped"])
        except SystemExit:
            return losses
    raise AssertionError("The run was not interrupted.")


def pin(line):
    run(line, "scratch")
    (claim,) = Path("scratch").rglob("config.json")
    pinned = {
        "command": line,
        "folder": claim.parent.relative_to("scratch").as_posix(),
        "claim": json.loads(claim.read_text()),
        "digest": read_record(claim.parent)["data"]["digest"],
    }
    shutil.rmtree("scratch")
    return pinned


def write_classifiers(own_run):
    loaded = {"run": PartialLabelClassifier.load(own_run)}
    for name, settings in CLASSIFIERS.items():
        small = {"encoder_settings": {"widths": [4]}, "epochs": 6, "lr": 0.03, "device": "cpu"}
        model = PartialLabelClassifier(classes=list(SHAPES), **small, **settings)
        loaded[name] = model.fit(graphs_of("votes", counts=name == "votes"))
        model.save(f"{name}.pt")
        Path(f"{name}.pickle").write_bytes(pickle.dumps(model))
    arrays = {}
    for name, model in loaded.items():
        graphs = graphs_of("votes", counts=name in ("run", "votes"))
        arrays[f"{name}.predict_proba"] = model.predict_proba(graphs)
        arrays[f"{name}.resolve_proba"] = model.resolve_proba(graphs)
    np.savez_compressed("probabilities.npz", **arrays)


def main(folder):
    Path(folder).mkdir()
    os.chdir(folder)
    write_inputs(random.Random(0))
    run(COMMANDS["own"])
    (own_run,) = (path.parent for path in Path("runs").rglob("result.json"))
    run(COMMANDS["node"])
    (node_run,) = {path.parent for path in Path("runs").rglob("result.json")} - {own_run}
    write_classifiers(own_run)
    pinned = {
        "commands": COMMANDS,
        "folders": {"own": own_run.as_posix(), "node": node_run.as_posix()},
        "unbroken_losses": write_stopped_run(),
        "runs": [pin(line) for line in PINNED],
    }
    Path("pinned.json").write_text(json.dumps(pinned, indent=1) + "\n")
    for spare in [*own_run.rglob("checkpoint.pt"), *Path().rglob(".lock")]:
        spare.unlink()


if __name__ == "__main__":
    main(sys.argv[1])
