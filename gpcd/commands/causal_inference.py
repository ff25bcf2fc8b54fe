"""Train a node classifier and apply causal GCN inference."""

from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.experiments.config import to_plain


def infer(config: DictConfig) -> None:
    from gpcd.experiments.node import plan_run, summary

    run = plan_run(to_plain(config))
    print(summary(run.execute(), run.folder))


def main() -> None:
    launch(infer, "causal_inference", "gpcd.configs.cgi")
