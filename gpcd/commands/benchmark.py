"""Time the tuned path beside stock PyG, in one process."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.settings import Count
from gpcd.settings.checks import check_settings
from gpcd.settings.groups import Config


@dataclass
class BenchmarkConfig:
    """The keys that benchmark.yaml adds to train.yaml."""

    suite: Literal[
        "epochs",
        "profile",
        "causes",
        "scaling",
        "cgi",
        "annotators",
        "nodes",
        "committee",
        "million",
        "molecules",
        "round",
    ]
    graphs: Count | None
    repeats: Count
    threads: Count | None


def benchmark(composed: DictConfig) -> None:
    import torch

    from gpcd.system.devices import describe_device, resolve_device

    config = to_plain(composed)
    own = {key: config.pop(key) for key in BenchmarkConfig.__annotations__}
    settings = BenchmarkConfig(**check_settings(BenchmarkConfig, own))
    torch.set_num_threads(settings.threads or torch.get_num_threads())
    device = resolve_device(config["device"])
    machine = describe_device(device)
    print(f"{settings.suite} on {machine['device']}, {machine['threads']} threads")
    if settings.suite == "cgi":
        from gpcd.timing import cgi

        figures: Mapping[str, float] = cgi.figures(device, settings.repeats)
    elif settings.suite == "annotators":
        from gpcd.timing import annotators

        figures = annotators.figures()
    elif settings.suite == "nodes":
        from gpcd.timing import nodes

        figures = nodes.figures()
    elif settings.suite == "committee":
        from gpcd.timing import committee

        figures = committee.figures(device)
    elif settings.suite == "million":
        from gpcd.timing import committee

        figures = committee.million(device, settings.graphs or 1_000_000)
    elif settings.suite == "molecules":
        from gpcd.experiments.graph.data import load_dataset
        from gpcd.experiments.graph.schema import check_config
        from gpcd.timing import molecules

        data = load_dataset(check_config(config), device)
        figures = molecules.figures(data, device, config["seed"])
    elif settings.suite == "round":
        from gpcd.timing import rounds

        given = HydraConfig.get().overrides.task
        figures = rounds.figures([each for each in given if each.partition("=")[0] not in own])
    else:
        figures = _graph_figures(config, settings)
    for name, value in figures.items():
        print(f"  {name:<48}{value:>10{'' if isinstance(value, int) else '.4g'}}")


def _graph_figures(raw: Config, settings: BenchmarkConfig) -> Mapping[str, float]:
    import torch

    from gpcd.data.dataset import TRAIN
    from gpcd.experiments.graph.data import prepare
    from gpcd.experiments.graph.schema import check_config
    from gpcd.system.devices import resolve_device
    from gpcd.timing import graphs
    from gpcd.timing.stock import STOCK_LAYERS
    from gpcd.training import Trainer

    config = check_config(raw)
    if config["encoder"]["name"] not in STOCK_LAYERS:
        raise UserError("The benchmark times the tuned paths: encoder=arma, residual or gine.")
    device = resolve_device(config["device"])
    data = prepare(config, device)
    print(f"  {config['dataset']['name']}, {data.graphs.x.size(1)} {data.features.kind} features")
    torch.manual_seed(config["seed"])
    train = (data.splits == TRAIN).nonzero().flatten()
    train = train[torch.randperm(len(train))[: settings.graphs]]
    work = graphs.Workload(
        data.graphs.select(train),
        data.candidates[train],
        config["encoder"],
        Trainer(**config["trainer"]),
        device,
        settings.repeats,
    )
    suites = graphs.epochs, graphs.profile, graphs.causes, graphs.scaling
    return {suite.__name__: suite for suite in suites}[settings.suite](work)


def main() -> None:
    launch(benchmark, "benchmark")
