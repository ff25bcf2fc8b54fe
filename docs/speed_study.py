"""Epochs of `arma` by turns with stock PyG and with a checkout of version 0.1.0.

`python docs/speed_study.py OLD_CHECKOUT MOLECULES.csv` prints a JSON line for each case. The old
version runs this file in a process of its own, so gpcd is imported where it is used.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

CPU = torch.device("cpu")
ROUNDS = 9
TURN, MOST_STOCK = 0.4, 15  # seconds: the least of a turn, and after which stock PyG drops out
LETTER = ["dataset=tu", "dataset.name=Letter-high", "noise=flip"]


def turn(epoch: Callable[[], object]) -> float:
    time.sleep(0.05)  # the other process's threads go on spinning for a moment
    started, count = time.perf_counter(), 0
    while (taken := time.perf_counter() - started) < TURN:
        epoch()
        count += 1
    return taken / count


def serve() -> None:
    """In the old version: each line names a file of graphs to load, or a number of threads."""
    from gpcd.graphs import GraphStore, Loader, PackedGraphs
    from gpcd.methods import Averaging, Task
    from gpcd.training import Trainer

    for line in map(str.strip, sys.stdin):
        if not line.isdecimal():
            *parts, candidates = torch.load(line)
            method, trainer = Averaging(Task(parts[0].size(1), candidates)), Trainer()
            store = GraphStore(PackedGraphs(*parts), CPU, len(method.network.encoder.layers))
            loader = Loader(store, torch.arange(len(store)), candidates).shuffled()
            epoch = partial(trainer.steps, method, trainer.optimiser(method), loader)
        else:
            torch.set_num_threads(int(line))
        print(turn(epoch), flush=True)


def study(name: str, count: int, overrides: list[str], old: Callable) -> Iterator[dict]:
    from hydra import compose

    from gpcd.commands.plain import to_plain
    from gpcd.experiments.graph.data import prepare
    from gpcd.experiments.graph.schema import check_config
    from gpcd.methods import Averaging
    from gpcd.records.record import versions
    from gpcd.timing.graphs import Workload, operations_per_node
    from gpcd.timing.measure import matmul_rate
    from gpcd.timing.stock import stock_epoch
    from gpcd.training import Trainer

    config = check_config(to_plain(compose("train", overrides)))
    data, encoder, widths = prepare(config, CPU), *map(config["encoder"].get, ("name", "widths"))
    torch.manual_seed(0)
    sample = torch.randperm(len(data.graphs))[:count]
    graphs, candidates = data.graphs.select(sample), data.candidates[sample]
    work = Workload(graphs, candidates, config["encoder"], Trainer(), CPU, 1)
    loader = work.loader(method := Averaging(work.task()))
    ours, stock = (
        work.epoch(method, loader),
        stock_epoch(graphs, candidates, encoder, widths, 32, CPU),
    )
    operations = operations_per_node([graphs.x.size(1), *widths]) * loader.store.num_rows
    turn(ours)
    if encoder == "arma":
        with tempfile.TemporaryDirectory() as folder:
            torch.save([*[*vars(graphs).values()][:5], candidates], path := Path(folder, "graphs"))
            old(path)
    for threads in 1, 2:
        torch.set_num_threads(threads)
        times: dict[str, list[float]] = {"ours": [], "old": [], "floor": [], "stock": []}
        for _ in range(ROUNDS):
            if encoder == "arma":
                times["old"].append(old(threads))
                times["floor"].append(operations / matmul_rate(CPU))
            times["ours"].append(turn(ours))
            if sum(times["stock"]) < MOST_STOCK or len(times["stock"]) < 2:
                times["stock"].append(turn(stock))
        case = {"data": name, "encoder": encoder, "threads": threads, "steps": len(loader)}
        yield (
            case
            | {"cpu": torch.cpu.get_capabilities()["cpu_name"]}
            | {key: [round(t, 5) for t in times[key]] for key in times}
            | {"versions": versions()}
        )


def main(checkout: str, molecules: str) -> None:
    from hydra import initialize_config_module

    cases = [("Graph-Twitter", 640, ["dataset=graph_twitter"]), ("COLLAB", 160, ["dataset=collab"])]
    cases += [("REDDIT-MULTI-5K", 160, ["dataset=reddit_multi_5k"])]
    for encoder in "encoder=residual", "encoder=gine":
        cases += [("Letter-high", 640, [*LETTER, encoder])]
        cases += [("Solubility", 640, ["dataset=files", f"dataset.path={molecules}", encoder])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": checkout}
    with (
        subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as server,
        initialize_config_module("gpcd.configs", version_base="1.3"),
    ):

        def old(request: object) -> float:
            print(request, file=server.stdin, flush=True)
            return float(server.stdout.readline())

        for case in cases:
            for record in study(*case, old):
                print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
