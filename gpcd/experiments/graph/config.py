"""The part of train.py's config that decides a run's result."""

from gpcd.data.files.fingerprint import released_fingerprint
from gpcd.experiments.graph.schema import FeatureConfig, KnowledgeConfig, SplitConfig, TrainConfig
from gpcd.settings.groups import Config, target_of, without_defaults
from gpcd.training import Trainer

_DISPLAY_ONLY = ("tensorboard", "progress")


def identity_of(config: Config) -> Config:
    """The settings that decide the result, and that differ from the code's defaults."""
    identity = {k: v for k, v in config.items() if k not in ("device", "out", "runs")}
    identity["trainer"] = {k: v for k, v in config["trainer"].items() if k not in _DISPLAY_ONLY}
    for key in ("dataset", "noise", "method", "encoder"):
        identity[key] = without_defaults(config[key], target_of(config[key]), FeatureConfig)
    for key, schema in (
        ("trainer", Trainer),
        ("split", SplitConfig),
        ("knowledge", KnowledgeConfig),
    ):
        identity[key] = without_defaults(identity[key], schema)
    if path := config["dataset"].get("path"):
        identity["content of the files"] = released_fingerprint(path)
    return without_defaults(identity, TrainConfig)
