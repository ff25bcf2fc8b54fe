"""Train a classifier of graphs, rows or nodes from candidates or votes; -m sweeps."""

from gpcd.commands.runs import launch_runs


def main() -> None:
    launch_runs("gpcd.experiments.training", "train")
