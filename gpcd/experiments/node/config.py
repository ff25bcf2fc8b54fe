"""The schema of causal_inference.py's config, and the part of it that decides a run's result."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from annotated_types import Ge
from torch import nn

from gpcd.cgi import MLP
from gpcd.data import noise
from gpcd.data.files.fingerprint import fingerprint
from gpcd.data.nodes.splits import SplitKind
from gpcd.errors import UserError
from gpcd.members.committee import NODE_MEMBERS, NodeCommittee, checked_committee
from gpcd.members.node_network import CLASS_KEYS, FEATURE_KEYS
from gpcd.records.identity import Identity
from gpcd.records.trackers import Track
from gpcd.settings import Count, Natural, NonNegative, OpenShare, Positive, Share
from gpcd.settings.checks import check_settings
from gpcd.settings.groups import Config, check_group, target_of

_SUPPLIED = {"dataset": ["device"], "model": [*FEATURE_KEYS, *CLASS_KEYS], "chooser": []}
Comparison = Literal[
    "svm",
    "stacked",
    "stacked_graph_only",
    "control",
    "cross_fitted",
    "correct_and_smooth",
    "retrained",
    "label_propagation",
]


@dataclass
class NodeConfig:
    """The top-level keys. docs/cgi.md and docs/nodes.md explain them all."""

    dataset: Config
    model: Config
    chooser: Config
    trainer: Config
    split: SplitKind = "auto"
    train_per_class: Count = 20
    validation_size: Count = 500
    cross_edges: NonNegative = 0.0
    samples: Natural = 50
    drop_rate: Share = 0.15
    cross_fit: bool = False
    folds: Annotated[int, Ge(2)] = 3
    compare: bool | list[Comparison] = False
    noise: Config | None = None
    labelled: OpenShare | None = None
    validation_labels: bool = True
    node_classifier: bool = False
    committee: NodeCommittee = "auto"
    cgi: bool = True
    rivals: bool = False
    coverage: OpenShare = 0.9
    seed: Natural = 0
    device: str = "auto"
    out: str | None = None
    runs: str = "runs"
    track: Track = None


@dataclass
class TrainerConfig:
    epochs: Count = 200
    lr: Positive = 0.01
    weight_decay: NonNegative = 5e-4
    deterministic: bool = False
    keep: Literal["last", "best"] = "last"


def check_config(raw: Config) -> Config:
    """The config with every value checked and every default filled in."""
    config = check_settings(NodeConfig, raw)
    model = target_of(config["model"])
    if not (isinstance(model, type) and issubclass(model, nn.Module)):
        raise UserError(f"model._target_={config['model']['_target_']} must subclass Module.")
    for key, supplied in _SUPPLIED.items():
        config[key] = check_group(config[key], key, supplied=supplied)
    group = config.pop("noise")  # `none` is stored as no key at all
    if group is not None and target_of(group) is not noise.none:
        config["noise"] = check_group(group, "noise", supplied=("y", "num_classes", "generator"))
    config["trainer"] = check_settings(TrainerConfig, config["trainer"], "trainer.")
    config["committee"] = checked_committee(config["committee"], NODE_MEMBERS)
    if config["cross_fit"] and config["compare"]:
        raise UserError("compare=true already includes cross-fitting. Set cross_fit=false.")
    if config["trainer"]["keep"] == "best" and (
        config["cross_fit"] or not config["validation_labels"]
    ):
        raise UserError(
            "trainer.keep=best needs validation nodes that the model does not train on. Leave it "
            "out, or set cross_fit=false and validation_labels=true."
        )
    if config["compare"] and not config["validation_labels"]:
        raise UserError("compare=true compares ways to spend the validation labels. Leave one out.")
    return config


def comparisons(config: Config) -> list[str]:
    """The methods that `compare` asks for. True is all of them."""
    return list(get_args(Comparison) if config["compare"] is True else config["compare"] or ())


def uses_edges(config: Config) -> bool:
    return target_of(config["model"]) is not MLP


def identity_of(config: Config) -> Identity:
    schemas = {"": NodeConfig, "trainer": TrainerConfig}
    return Identity(config, check_config, schemas, fingerprint)
