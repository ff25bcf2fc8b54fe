"""PRISM: partial-label relational inference with spatial and spectral cues (ICLR 2026).

This is a reconstruction, from the abstract and a third party's notes on the equations. The paper
and its code were not available. docs/baselines.md lists what is guessed.
"""

from itertools import islice

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_weights, proden_weights, set_likelihood_loss
from gpcd.losses.contrastive import similarities, unit
from gpcd.losses.likelihood import log_of
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.schedule import opening_epochs
from gpcd.methods.parts.spectra import SpectralEncoder
from gpcd.nn.network import mlp
from gpcd.settings import Count, Natural, Share

WARM_UP, INFERENCE = "warm-up", "relational inference"


class PRISM(Method):
    """Links the graphs that share a candidate and look alike, in their substructures or in their
    spectra, and propagates labels along those links into a moving confidence Q.

    A spatial and a spectral classifier each minimise `-log Σ_{c∈S} p_c Q_c`. The spatial one is
    the shared network, and predicts.

    Args:
        task: What the method is built for; the trainer supplies it.
        spatial_neighbours: k_a, the links of each graph by substructure.
        spectral_neighbours: k_e, its links by spectrum.
        bands: T, the lowest frequencies that are read.
        spectral_width: The width of a band's embedding.
        rounds: E, the rounds of propagation.
        retention: μ, the share of its own label that a graph keeps in each round.
        target_momentum: β, the decay of Q, per epoch.
        prototype_momentum: m, the decay of the prototypes, per step.
        group_size: Before each epoch, links are sought within random groups of about this many
            graphs. The cost for each graph grows with it.
        warm_up: The share of the epochs in which Q is fixed.
    """

    targets: Tensor
    prototypes: Tensor

    def __init__(
        self,
        task: Task,
        spatial_neighbours: Natural = 5,
        spectral_neighbours: Natural = 5,
        bands: Count = 4,
        spectral_width: Count = 32,
        rounds: Natural = 2,
        retention: Share = 0.5,
        target_momentum: Share = 0.9,
        prototype_momentum: Share = 0.9,
        group_size: Count = 512,
        warm_up: Share = 0.2,
    ) -> None:
        super().__init__(task)
        self.spatial_neighbours, self.spectral_neighbours = spatial_neighbours, spectral_neighbours
        self.rounds, self.retention, self.group_size = rounds, retention, group_size
        self.target_momentum, self.prototype_momentum = target_momentum, prototype_momentum
        self.min_epochs, self.phase = opening_epochs(warm_up, task.epochs), WARM_UP
        self.spectral = SpectralEncoder(bands, spectral_width)
        self.spectral_head = mlp(spectral_width, task.num_classes, spectral_width)
        self.register_buffer("prototypes", torch.zeros(task.num_classes, self.network.node_width))
        self.register_buffer("targets", candidate_weights(task.candidates).float())

    @torch.no_grad()
    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self.spectral.prepare(loader)
        self.phase = WARM_UP if epoch < self.min_epochs else INFERENCE
        if self.phase == WARM_UP:
            return
        groups = -(-len(loader.graphs) // self.group_size)
        cues = map(self._cues, loader.shuffled())
        while group := list(islice(cues, -(-len(loader) // groups))):
            self._infer(*map(torch.cat, zip(*group, strict=True)))

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        """This also moves each class's prototype, towards the graphs that have it as candidate."""
        nodes, inside = self.network.nodes(batch), batch.candidates > 0
        means = similarities(candidate_weights(inside.T), batch.pool(nodes.detach()).T)
        moved = means.lerp(self.prototypes, self.prototype_momentum)
        self.prototypes = moved.where(inside.any(0)[:, None], self.prototypes)
        confidence = log_of(self.targets[batch.sample_id])
        views = {
            "spatial": self.network.head(self.network.readout(nodes, batch)),
            "spectral": self.spectral_head(self.spectral(batch)[0]),
        }
        return {name: set_likelihood_loss(z, inside, confidence) for name, z in views.items()}

    def _cues(self, batch: GraphBatch) -> tuple[Tensor, ...]:
        nodes = self.network.nodes(batch)
        logits = self.network.head(self.network.readout(nodes, batch))
        parts, bands = substructures(nodes, self.prototypes, batch), self.spectral(batch)[1]
        return batch.sample_id, batch.candidates > 0, logits, parts, bands

    def _infer(
        self, samples: Tensor, inside: Tensor, logits: Tensor, parts: Tensor, bands: Tensor
    ) -> None:
        """Update Q for one group of graphs."""
        spatial = spatial_affinity(parts, self.prototypes, inside)
        links = strongest(spatial, self.spatial_neighbours)
        links += strongest(spectral_affinity(bands, inside), self.spectral_neighbours)
        labels = proden_weights(logits, inside)
        for _ in range(self.rounds):
            labels = propagate(labels, links, inside, self.retention)
        self.targets[samples] = candidate_weights(
            labels.lerp(self.targets[samples], self.target_momentum)
        )


def substructures(nodes: Tensor, prototypes: Tensor, batch: GraphBatch) -> Tensor:
    """r `[B, D, H]`: each graph's `nodes` `[N, H]`, weighted by `softmax_v(h_v · p_c)`."""
    scores = similarities(nodes, prototypes)
    attention = (scores - batch.pool(scores, "max")[batch.batch]).exp()
    attention = attention / batch.pool(attention, "sum")[batch.batch]
    return torch.stack([batch.pool(nodes * share[:, None], "sum") for share in attention.T], 1)


def spatial_affinity(parts: Tensor, prototypes: Tensor, inside: Tensor) -> Tensor:
    """`[n, n]`: `max_c cos(r_ic, r_jc) cos(r_ic + r_jc, p_c)` over shared candidates, else -inf.

    Args:
        parts: r, `[n, D, H]`.
        prototypes: p, `[D, H]`.
        inside: The candidates, `[n, D]`, bool.
    """
    best = parts.new_full((len(parts), len(parts)), -torch.inf)
    for r, prototype, member in zip(parts.unbind(1), unit(prototypes), inside.T, strict=True):
        rows = member.nonzero()[:, 0]
        r, pairs = r[rows], (rows[:, None], rows)
        products, along = r @ r.T, r @ prototype
        squares = products.diagonal()
        lengths = squares * squares[:, None] * (squares + squares[:, None] + 2 * products)
        affinity = products * (along + along[:, None]) * lengths.clamp_min_(1e-24).rsqrt_()
        best[pairs] = best[pairs].maximum(affinity)
    return best


def spectral_affinity(bands: Tensor, inside: Tensor) -> Tensor:
    """`[n, n]`: `max_p cos(z_ip, z_jp)` for `bands` `[n, T, H]`; -inf for disjoint sets."""
    directions = unit(bands).transpose(0, 1)
    best = similarities(directions, directions).amax(0)
    return best.where(similarities(inside, inside) > 0, -torch.inf)


def strongest(affinity: Tensor, count: int) -> Tensor:
    """`[n, n]`: 1 for each row's `count` highest finite entries off the diagonal, else 0."""
    own = torch.eye(len(affinity), dtype=torch.bool, device=affinity.device)
    best, columns = affinity.masked_fill(own, -torch.inf).topk(min(count, len(affinity)))
    return torch.zeros_like(affinity).scatter_(1, columns, best.isfinite().to(affinity.dtype))


def propagate(labels: Tensor, links: Tensor, inside: Tensor, retention: float) -> Tensor:
    """One round, `N((μ Y + (1 - μ) N(A Y)) ⊙ M)`, where N scales each row to sum to 1."""
    return candidate_weights(candidate_weights(links @ labels).lerp(labels, retention) * inside)
