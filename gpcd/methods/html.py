"""HTML: hierarchical topology isomorphism expertise in graph contrast (Li et al. 2024)."""

import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_cross_entropy
from gpcd.losses.contrastive import similarities, unit, view_contrast
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.isomorphism import colour_overlap, overlap_coefficients, patches
from gpcd.methods.parts.schedule import opening_epochs
from gpcd.methods.parts.views import drop_nodes
from gpcd.nn.network import mlp
from gpcd.settings import Count, NonNegative, Positive, Share

PRETRAINING, PROBE = "self-supervised", "linear probe"


class HTML(Method):
    """Self-supervised: graph contrast plus two regressions onto isomorphism statistics. A linear
    head is then fitted to the frozen, standardised embeddings, averaging over the candidates.

    The head starts at zero, so the model predicts nothing until the probe begins.

    Args:
        task: What the method is built for; the trainer supplies it.
        pretrain: The share of the epochs that read no label.
        graph_weight: a, the weight of the regression onto the colour overlap of graph and view.
        subgraph_weight: b, the weight of the regression onto the nodes' overlap coefficients.
        temperature: τ of the contrast.
        drop: The share of the nodes that a view loses.
        patch_size: In a larger graph, the overlap coefficients are those of a random connected
            patch of this many nodes. Their cost grows with its fourth power.
    """

    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        task: Task,
        pretrain: Share = 0.6,
        graph_weight: NonNegative = 1.0,
        subgraph_weight: NonNegative = 1.0,
        temperature: Positive = 0.2,
        drop: Share = 0.1,
        patch_size: Count = 32,
    ) -> None:
        super().__init__(task)
        self.graph_weight, self.subgraph_weight = graph_weight, subgraph_weight
        self.temperature, self.drop, self.patch_size = temperature, drop, patch_size
        self.min_epochs, self.phase = opening_epochs(pretrain, task.epochs), PRETRAINING
        width, node_width = self.network.graph_width, self.network.node_width
        self.network.head = nn.Sequential(nn.Linear(width, task.num_classes))
        for parameter in self.network.head.parameters():
            nn.init.zeros_(parameter)
        self.projection, self.overlap_head = mlp(width, width, width), mlp(2 * width, 1, width)
        self.node_projection = mlp(node_width, node_width, node_width)  # φ
        self.node_projection[1] = nn.ELU()
        self.scale, self.shift = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))  # κ
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    @torch.no_grad()
    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self.phase = PRETRAINING if epoch < self.min_epochs else PROBE
        if epoch == self.min_epochs:
            features = torch.cat([self.network.embed(batch) for batch in loader])
            spread = features.std(0, correction=0)
            # The floor keeps a unit that is almost never active from being magnified.
            self.centre, self.spread = features.mean(0), spread.clamp_min(spread.mean() / 10 + 1e-8)

    def embed(self, batch: GraphBatch) -> Tensor:
        return (self.network.embed(batch) - self.centre) / self.spread

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        if self.phase == PROBE:
            self.network.encoder.eval()
            with torch.no_grad():
                features = self.embed(batch)
            return {"ce": candidate_cross_entropy(self.network.head(features), batch.candidates)}
        nodes, view = self.network.nodes(batch), drop_nodes(batch, self.drop)
        pair = self.network.readout(nodes, batch), self.network.embed(view)
        anchors, views = (unit(self.projection(features)) for features in pair)
        overlap = self.overlap_head(torch.cat(pair, 1))[:, 0].float().sigmoid()
        return {
            "contrast": view_contrast(anchors, views, self.temperature),
            "graph": self.graph_weight * (overlap - colour_overlap(batch, view)).square().mean(),
            "subgraph": self.subgraph_weight * self._subgraph_error(nodes, batch),
        }

    def _subgraph_error(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        rows, used, edges = patches(batch, self.patch_size)
        directions = unit(self.node_projection(nodes.index_select(0, rows.flatten())))
        directions, pairs = directions.unflatten(0, rows.shape), used[:, None] & used[:, :, None]
        affinity = (
            self.scale * similarities(directions, directions) + self.shift
        ).sigmoid() * pairs
        predicted = affinity / affinity.sum(2, keepdim=True).clamp_min(1e-12)
        errors = (predicted - overlap_coefficients(edges)).square()
        return (errors.sum((1, 2)) / pairs.sum((1, 2)).clamp_min(1)).mean()
