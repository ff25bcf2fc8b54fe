"""The schema of train.py's config, and the part of it that decides a run's result."""

from dataclasses import dataclass
from typing import Any, Literal

from gpcd.data.features import FeatureKind
from gpcd.data.files.fingerprint import fingerprint
from gpcd.data.noise import SUPPLIED
from gpcd.data.splits import HeldOut
from gpcd.errors import UserError
from gpcd.model.design import Design
from gpcd.model.resolving import Folds
from gpcd.settings import Count, Natural, Positive, Share
from gpcd.settings.checks import check_settings, defaults_of
from gpcd.settings.groups import Config, check_group, target_of, without_defaults
from gpcd.training import Trainer


@dataclass
class TrainConfig:
    """The top-level keys. docs/configuration.md explains them all."""

    dataset: Config
    noise: Config
    method: Config
    encoder: Config
    readout: list[Any]
    trainer: Config
    split: Config
    knowledge: Config
    recipe: str = "standard"
    oracle: Literal["curves", "prune"] | None = None
    resolve_folds: Folds = 0
    seed: Natural = 0
    device: str = "auto"
    out: str | None = None
    runs: str = "runs"


@dataclass
class FeatureConfig:
    """The keys that every data set has besides its loader's; see `Features.fit`."""

    features: FeatureKind = "auto"
    random_width: Count = 32
    standardise: bool | None = None


@dataclass
class SplitConfig:
    val: HeldOut = 0.1
    test: HeldOut = 0.1


@dataclass
class KnowledgeConfig:
    prior: list[Positive] | None = None
    true_labels: Natural | Literal["all"] = 0
    noise_matrix: list[list[Share]] | None = None


# These keys of a data set's file are there for other keys to interpolate.
_DATASET_FACTS = ("suggested", "nearest", "class_shares")
_DISPLAY_ONLY = ("tensorboard", "progress")


def check_config(raw: Config) -> Config:
    """The config with every value checked and every default filled in."""
    config = check_settings(TrainConfig, raw)
    design = Design.checked(config["method"], config["encoder"], config["readout"])
    dataset = {k: v for k, v in config["dataset"].items() if k not in _DATASET_FACTS}
    config |= {
        "dataset": check_group(dataset, "dataset", supplied=["seed"], common=FeatureConfig),
        "noise": check_group(config["noise"], "noise", supplied=SUPPLIED),
        "method": design.method,
        "encoder": design.encoder,
        "trainer": check_settings(Trainer, config["trainer"], "trainer."),
        "split": check_settings(SplitConfig, config["split"], "split."),
        "knowledge": check_settings(KnowledgeConfig, config["knowledge"], "knowledge."),
    }
    if sum(config["split"].values()) >= 1:
        raise UserError("split.val and split.test leave nothing to train on. Lower them.")
    if not design.method_class.uses_knowledge:
        config["knowledge"] = defaults_of(KnowledgeConfig)
    return config


def design_of(config: Config) -> Design:
    return Design(config["method"], config["encoder"], config["readout"])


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
        identity["content of the files"] = fingerprint(path)
    return without_defaults(identity, TrainConfig)
