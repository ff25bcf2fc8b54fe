"""The keys of train.py's config, and their checks."""

from dataclasses import dataclass
from typing import Any, Literal

from gpcd.data.features import FeatureKind
from gpcd.data.noise import SUPPLIED
from gpcd.data.splits import SplitConfig
from gpcd.members.committee import GRAPH_MEMBERS, Committee, checked_committee
from gpcd.members.design import Design
from gpcd.members.network import FoldCount, GraphNetwork
from gpcd.model.pipeline import COMMITTEE_FOLDS, Plan, refuse_unused_knowledge
from gpcd.records.trackers import Track
from gpcd.settings import Count, Natural, OpenShare, Positive, Share
from gpcd.settings.checks import check_settings
from gpcd.settings.groups import Config, check_group
from gpcd.system.devices import resolve_device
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
    resolve_folds: FoldCount | Literal["auto"] = 0
    committee: Committee = "none"
    feedback: bool = True
    coverage: OpenShare = 0.9
    tuned: Config | None = None
    track: Track = None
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
class KnowledgeConfig:
    prior: list[Positive] | None = None
    true_labels: Natural | Literal["all"] = 0
    noise_matrix: list[list[Share]] | None = None


# These keys of a data set's file are there for other keys to interpolate.
_DATASET_FACTS = ("suggested", "nearest", "class_shares")


def check_config(raw: Config) -> Config:
    """The config with every value checked and every default filled in."""
    config = check_settings(TrainConfig, raw)
    design = Design.checked(config["method"], config["encoder"], config["readout"])
    dataset = {k: v for k, v in config["dataset"].items() if k not in _DATASET_FACTS}
    config |= {
        "dataset": check_group(dataset, "dataset", supplied=["seed"], common=FeatureConfig),
        "noise": check_group(config["noise"], "noise", supplied=SUPPLIED),
        "committee": checked_committee(config["committee"], GRAPH_MEMBERS),
        "method": design.method,
        "encoder": design.encoder,
        "trainer": check_settings(Trainer, config["trainer"], "trainer."),
        "split": check_settings(SplitConfig, config["split"], "split."),
        "knowledge": check_settings(KnowledgeConfig, config["knowledge"], "knowledge."),
    }
    SplitConfig(**config["split"])  # which checks the keys against each other
    if config["resolve_folds"] == "auto":
        config["resolve_folds"] = COMMITTEE_FOLDS * (config["committee"] != "none")
    stated = any(config["knowledge"][key] is not None for key in ("prior", "noise_matrix"))
    refuse_unused_knowledge(design, config["committee"], stated)
    return config


def plan_of(config: Config) -> Plan:
    design = Design(config["method"], config["encoder"], config["readout"])
    trainer, device = Trainer(**config["trainer"]), resolve_device(config["device"])
    network = GraphNetwork(
        design, trainer, device, config["resolve_folds"], feedback=config["feedback"]
    )
    stated = config["knowledge"]["prior"], config["knowledge"]["noise_matrix"]
    return Plan(
        network, config["committee"], config["seed"], SplitConfig(**config["split"]), *stated
    )
