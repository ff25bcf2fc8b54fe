"""DisC: disentangled causal substructure (Fan et al. 2022), on candidate labels."""

import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_cross_entropy, candidate_weights
from gpcd.losses.base import log_probabilities
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.edge_scores import EdgeScorer
from gpcd.methods.parts.schedule import opening_epochs
from gpcd.nn.network import encode, mlp
from gpcd.settings import Count, NonNegative, OpenShare, Share

DISENTANGLING, SWAPPING = "disentangling", "swapping"


class DisC(Method):
    """Soft masks send each graph to a causal and a bias branch. The bias branch learns shortcuts,
    and the causal branch stresses the graphs on which they fail.

    The shared encoder is the causal branch. Both heads are linear, and read both branches.
    Every loss is averaged over the candidates. The causal head predicts.

    Args:
        task: What the method is built for; the trainer supplies it.
        q: The exponent of the generalised cross-entropy, which favours easy graphs.
        swap_weight: λ, the weight of the same losses with the bias features permuted.
        swap_after: The share of the epochs before those losses start.
        scorer_width: The hidden width of the node and edge MLPs.
    """

    def __init__(
        self,
        task: Task,
        q: OpenShare = 0.7,
        swap_weight: NonNegative = 10.0,
        swap_after: Share = 0.5,
        scorer_width: Count = 64,
    ) -> None:
        super().__init__(task)
        self.q, self.swap_weight = q, swap_weight
        self.min_epochs, self.phase = opening_epochs(swap_after, task.epochs), DISENTANGLING
        network, both = self.network, 2 * self.network.graph_width
        network.head = nn.Sequential(nn.Linear(both, task.num_classes))
        self.bias_encoder = task.encoder(task.num_features)
        self.bias_head = nn.Linear(both, task.num_classes)
        self.masker = task.encoder(task.num_features)
        self.node_scorer = mlp(network.node_width, 1, scorer_width)
        self.edge_scorer = EdgeScorer(network.node_width, scorer_width)

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self.phase = DISENTANGLING if epoch < self.min_epochs else SWAPPING

    def branches(self, batch: GraphBatch) -> tuple[GraphBatch, GraphBatch]:
        """The batch with its features and messages scaled by the masks m, and by 1 - m."""
        h = encode(self.masker, batch)
        nodes = self.node_scorer(h).float().sigmoid()
        edges = self.edge_scorer(h, batch.edge_index).sigmoid()
        return (
            batch.with_features(batch.x * nodes).with_edge_mask(edges),
            batch.with_features(batch.x * (1 - nodes)).with_edge_mask(1 - edges),
        )

    def embed(self, batch: GraphBatch) -> Tensor:
        """`[z_c; z_b]`."""
        causal, bias = self.branches(batch)
        shortcuts = self.network.readout(encode(self.bias_encoder, bias), bias)
        return torch.cat([self.network.embed(causal), shortcuts], 1)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        (causal, bias), candidates = self.embed(batch).chunk(2, 1), batch.candidates
        causal_logits, bias_logits = self._heads(causal, bias)
        losses = candidate_cross_entropy(causal_logits, candidates, "none")
        weights = difficulty(losses, candidate_cross_entropy(bias_logits, candidates, "none"))
        terms = {
            "causal": (weights * losses).mean(),
            "bias": generalised_cross_entropy(bias_logits, candidates, self.q),
        }
        if self.phase == SWAPPING:
            order = torch.randperm(len(bias), device=bias.device)
            causal_logits, bias_logits = self._heads(causal, bias[order])
            losses = candidate_cross_entropy(causal_logits, candidates, "none")
            shortcut = generalised_cross_entropy(bias_logits, candidates[order], self.q)
            terms["swap"] = self.swap_weight * ((weights * losses).mean() + shortcut)
        return terms

    def _heads(self, causal: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        return (
            self.network.head(torch.cat([causal, bias.detach()], 1)),
            self.bias_head(torch.cat([causal.detach(), bias], 1)),
        )


def difficulty(causal_losses: Tensor, bias_losses: Tensor) -> Tensor:
    """W `[B]` in [0, 1]: the bias head's share of each graph's two losses, without gradient."""
    return (bias_losses / (bias_losses + causal_losses + 1e-8)).detach()


def generalised_cross_entropy(logits: Tensor, candidates: Tensor, q: float) -> Tensor:
    """`-q · sg(p_c^q) · log p_c`, averaged over each graph's candidates c and over the graphs."""
    log_p = log_probabilities(logits)
    weights = candidate_weights(candidates) * q * (q * log_p.detach()).exp()
    return -(weights * log_p).sum(1).mean()
