"""Training epochs by turns with stock PyG: python docs/studies/speed_study.py MOLECULES.csv

It prints a JSON line for each case.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator

import torch
from hydra import compose, initialize_config_module

from gpcd.commands.plain import to_plain
from gpcd.experiments.graph.data import prepare
from gpcd.experiments.graph.schema import check_config
from gpcd.methods import Averaging
from gpcd.records.record import versions
from gpcd.timing.graphs import Workload, operations_per_node
from gpcd.timing.measure import matmul_rate
from gpcd.timing.stock import stock_epoch
from gpcd.training import Trainer

CPU = torch.device("cpu")
ROUNDS = 9
TURN, MOST_STOCK = 0.4, 15  # seconds: the least of a turn, and after which stock PyG drops out
LETTER = ["dataset=tu", "dataset.name=Letter-high", "noise=flip"]


def turn(epoch: Callable[[], object]) -> float:
    started, count = time.perf_counter(), 0
    while (taken := time.perf_counter() - started) < TURN:
        epoch()
        count += 1
    return taken / count


def study(name: str, count: int, overrides: list[str]) -> Iterator[dict]:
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
    for threads in 1, 2:
        torch.set_num_threads(threads)
        times: dict[str, list[float]] = {"ours": [], "floor": [], "stock": []}
        for _ in range(ROUNDS):
            if encoder == "arma":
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


def main(molecules: str) -> None:
    cases = [("Graph-Twitter", 640, ["dataset=graph_twitter"]), ("COLLAB", 160, ["dataset=collab"])]
    cases += [("REDDIT-MULTI-5K", 160, ["dataset=reddit_multi_5k"])]
    for encoder in "encoder=residual", "encoder=gine":
        cases += [("Letter-high", 640, [*LETTER, encoder])]
        cases += [("Solubility", 640, ["dataset=files", f"dataset.path={molecules}", encoder])]
    with initialize_config_module("gpcd.configs", version_base="1.3"):
        for case in cases:
            for record in study(*case):
                print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
