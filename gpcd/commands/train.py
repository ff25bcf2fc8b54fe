"""Train a graph classifier from candidate labels."""

from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.experiments.config import to_plain


def train(config: DictConfig) -> None:
    from gpcd.experiments.graph import plan_run, summary

    run = plan_run(to_plain(config))
    print(summary(run.execute(), run.folder))


def main() -> None:
    launch(train, "train")
