"""Benchmarks of graph classification. Each returns named figures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from torch import Tensor, nn

from gpcd.causes import Causes, Nodes, extract_causes, match_causes, select_causes
from gpcd.graphs import Loader, PackedGraphs
from gpcd.members.design import store_for
from gpcd.methods import GPCD, Averaging, Method, Task
from gpcd.settings.groups import Config, build
from gpcd.timing.measure import matmul_rate, seconds, seconds_and_peak
from gpcd.timing.stock import stock_epoch
from gpcd.training import Trainer
from gpcd.training.compiling import compiled, training_on

Figures = dict[str, float]
_KERNELS = {
    "dense products": "_linear_pointwise mm addmm addmm_",
    "sparse products and gathering": "_embedding_bag_forward_only index_select",
    "passes over nodes": "add add_ copy_ cat sum clamp_min_ threshold_backward native_batch_norm "
    "native_batch_norm_backward",
    "Adam": "_fused_adam_",
}


@dataclass(frozen=True)
class Workload:
    """Training graphs with their features and candidates, and how to train on them."""

    graphs: PackedGraphs
    candidates: Tensor
    encoder: Config
    trainer: Trainer
    device: torch.device
    repeats: int

    def task(self) -> Task:
        width, edge_dim = self.graphs.x.size(1), self.graphs.edge_width

        def encoder(in_channels: int) -> nn.Module:
            group = {key: value for key, value in self.encoder.items() if key != "edge_dim"}
            return build(group, in_channels=in_channels, edge_dim=edge_dim)

        return Task(width, self.candidates, encoder=encoder)

    def loader(self, method: Method) -> Loader:
        store = store_for(method, self.graphs, self.device)
        return Loader(store, torch.arange(len(store)), self.candidates, self.trainer.batch_size)

    def epoch(self, method: Method, loader: Loader) -> Callable[[], object]:
        optimiser = self.trainer.optimiser(method.to(self.device))
        loss = compiled(method, loader) if self.trainer.compile else None

        def epoch() -> None:
            with training_on(loss):
                self.trainer.steps(method, optimiser, loader.shuffled())

        return epoch

    def first(self, count: int) -> "Workload":
        return replace(self, graphs=self.graphs.slice(0, count), candidates=self.candidates[:count])


def epochs(work: Workload) -> Figures:
    """Whole epochs of `arma`, batching included, on the tuned path and on stock PyG by turns."""
    method, device, loaders = Averaging(work.task()), work.device, []
    preparation = seconds(lambda: loaders.append(work.loader(method)), device)
    tuned = work.epoch(method, loaders[0])
    _, tuned_peak = seconds_and_peak(tuned, device)  # this also warms it up

    def stock_on(part: Workload) -> Callable[[], None]:
        layers = part.encoder["name"], part.encoder["widths"]
        return stock_epoch(part.graphs, part.candidates, *layers, part.trainer.batch_size, device)

    ours = torch.cuda.memory_allocated(device) / 1e9 if device.type == "cuda" else 0
    stock_on(work.first(2 * work.trainer.batch_size))()
    stock = stock_on(work)
    rounds = [
        (seconds(tuned, device), *seconds_and_peak(stock, device)) for _ in range(work.repeats)
    ]
    tuned_time, stock_time, stock_peak = map(median, zip(*rounds, strict=True))
    ratios = [slow / quick for quick, slow, _ in rounds]
    nodes, rows = len(work.graphs.x), loaders[0].store.num_rows
    floor = operations_per_node([work.graphs.x.size(1), *work.encoder["widths"]]) / matmul_rate(
        device
    )
    return {
        "graphs": len(work.graphs),
        "stock epoch, s": stock_time,
        "tuned epoch, s": tuned_time,
        "speed-up": stock_time / tuned_time,
        "speed-up, least": min(ratios),
        "speed-up, greatest": max(ratios),
        "matrix-multiplication floor, s": floor * nodes,
        "share of nodes left after merging": rows / nodes,
        "floor after merging, s": floor * rows,
        "preparation, once, s": preparation,
        "stock peak memory, GB": stock_peak - ours,
        "tuned peak memory, GB": tuned_peak,
    }


def operations_per_node(widths: list[int]) -> int:
    """Two weight matrices a layer, each used forward and for two gradients; x needs none."""
    products = [2 * 2 * inputs * outputs for inputs, outputs in pairwise(widths)]
    return 3 * sum(products) - products[0]


def profile(work: Workload) -> Figures:
    """Where a CPU spends a step of `arma`. The profiler's own cost falls in the last line."""
    method = Averaging(work.task())
    loader = work.loader(method)
    epoch = work.epoch(method, loader)
    epoch()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        total = sum(seconds(epoch, work.device) for _ in range(work.repeats))
    taken = {e.key.split("::")[-1]: e.self_cpu_time_total / 1e6 for e in profiler.key_averages()}
    shares = {
        f"{kind}, %": 100 * sum(taken.get(name, 0) for name in names.split()) / total
        for kind, names in _KERNELS.items()
    }
    rest = {"small operations, autograd and Python, %": 100 - sum(shares.values())}
    return {"step, ms": 1000 * total / work.repeats / len(loader)} | shares | rest


def scaling(work: Workload) -> Figures:
    """An epoch of `gpcd` on a tenth of the graphs, and on ten copies of that tenth."""
    small = work.first(max(1, len(work.graphs) // 10))
    copies = torch.arange(len(small.graphs)).repeat(10)
    large = replace(small, graphs=small.graphs.select(copies), candidates=small.candidates[copies])
    method = GPCD(work.task())
    runs = [part.epoch(method, part.loader(method)) for part in (small, large)]
    rounds = [[seconds(run, work.device) for run in runs] for _ in range(work.repeats + 1)]
    short, long = map(median, zip(*rounds[1:], strict=True))
    return {
        "graphs": len(small.graphs),
        "epoch, s": short,
        "10 times, s": long,
        "ratio": long / short,
    }


def causes(work: Workload) -> Figures:
    """An extraction after pre-training: its cost, and its result beside that of full K-Means.

    The reference has as many clusters, and is fitted on all nodes from scratch to convergence.
    """
    method = GPCD(work.task())
    loader = work.loader(method)
    epoch, delta = work.epoch(method, loader), method.threshold
    training = median(seconds(epoch, work.device) for _ in range(method.pretrain_epochs))
    extraction = median(
        seconds(lambda: method.extract(loader, delta), work.device) for _ in range(work.repeats)
    )
    with torch.no_grad():
        chunks = list(method.scored_nodes(loader.shuffled()))
    ours = extract_causes(chunks, delta, agreement=method.agreement)
    embeddings = torch.cat([chunk.embeddings for chunk in chunks])
    weights = torch.cat([chunk.weights for chunk in chunks])
    kmeans = KMeans(ours.clusters, random_state=0)
    kmeans.fit(F.normalize(embeddings).cpu().numpy(), sample_weight=weights.cpu().numpy())
    centres = torch.from_numpy(kmeans.cluster_centers_).to(work.device)
    full = select_causes(chunks, centres, delta, method.agreement)

    figures = {"epoch, s": training, "extraction, s": extraction, "clusters": ours.clusters}
    for name, found in (("sampled", ours), ("full", full)):
        figures |= {
            f"{name}: squared error": found.error,
            f"{name}: causes": len(found.centres),
            f"{name}: nodes covered": found.coverage,
            f"{name}: error of votes against δ": _vote_error(method, found, chunks),
        }
    return figures


@torch.no_grad()
def _vote_error(method: GPCD, found: Causes, chunks: list[Nodes]) -> float:
    """How far the matched nodes' initial votes w lie from their own δ, as a mean absolute gap."""
    vectors, gap, matched = method.delta(found.centres), 0.0, 0.0
    for chunk in chunks:
        cause = match_causes(chunk.embeddings, found.centres, method.similarity)
        hit = cause >= 0
        gaps = (vectors[cause[hit]] - chunk.scores[hit]).abs().mean(1)
        gap, matched = (
            gap + float(gaps @ chunk.weights[hit]),
            matched + float(chunk.weights[hit].sum()),
        )
    return gap / matched if matched else float("nan")
