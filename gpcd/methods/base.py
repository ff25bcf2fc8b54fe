"""What a method is, and what it is told."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.graphs.packed import rows
from gpcd.labels.pooled import NoiseModel, fit_noise_model
from gpcd.losses import candidate_posterior
from gpcd.nn import ARMAEncoder, Network
from gpcd.nn.network import ReadoutPart


@dataclass(frozen=True)
class Knowledge:
    """Side knowledge, which the user has declared.

    Attributes:
        prior: Each class's share of the true labels, `[D]`.
        true_labels: `[n]`; a training graph's true class, or -1 for most.
        noise_matrix: `[D, D]`; how often class c is a candidate, or a vote, when y is true.
        sampled: `[n]`, bool; which `true_labels` were drawn at random. None stands for all.
    """

    prior: Tensor | None = None
    true_labels: Tensor | None = None
    noise_matrix: Tensor | None = None
    sampled: Tensor | None = None

    def noise_model(self, candidates: Tensor) -> NoiseModel:
        voted = candidates.any(1)
        labels, sampled = rows(self.true_labels, voted), rows(self.sampled, voted)
        return fit_noise_model(candidates[voted], self.prior, labels, self.noise_matrix, sampled)


@dataclass(frozen=True)
class Task:
    """What a method is built for.

    Attributes:
        num_features: F.
        candidates: Votes per class of the n training graphs `[n, D]`, by `sample_id`.
        epochs: How long training lasts, over all phases.
        encoder: Makes a new encoder for a given input width.
        readout: The parts of the readout of `network`.
        knowledge: Empty unless the method sets `uses_knowledge`.
        noise: The fitted P(candidates | class), likewise.
        evidence: `log P(labels | class)` `[n, D]`, likewise, if a committee supplies it.
        edge_dim: The width of the edge features, or 0.
    """

    num_features: int
    candidates: Tensor
    epochs: int = 25
    encoder: Callable[[int], nn.Module] = ARMAEncoder
    readout: Sequence[ReadoutPart] = ("mean",)
    knowledge: Knowledge = field(default_factory=Knowledge)
    noise: NoiseModel | None = None
    evidence: Tensor | None = None
    edge_dim: int = 0

    @property
    def num_classes(self) -> int:
        return self.candidates.size(1)

    def network(self, in_channels: int | None = None) -> Network:
        """A new copy of the shared classifier, by default for the graphs' own features."""
        encoder = self.encoder(in_channels or self.num_features)
        return Network(encoder, self.num_classes, self.readout)


class Method(nn.Module):
    """A way to learn from candidate labels. A subclass needs only `loss`.

    Its constructor takes the task, then annotated keyword settings. All that must survive an
    interruption is a parameter or a buffer, or follows from the epoch's number. Random draws
    come from torch's global generators, which the trainer seeds for each epoch.

    Args:
        task: What the method is built for; the trainer supplies it.
        in_channels: The network's input width, if it is not the graphs' own.

    Attributes:
        network: The shared classifier. It is made first, so that for one seed it starts the same
            in every method.
        phase: Shown in the progress and kept in the history.
        min_epochs: Early stopping waits this long before it starts to count.
        merges_nodes: Whether batches may hold one row for several equivalent nodes. Set it if the
            method never reads or changes edges, and sums over nodes only through `batch.pool`
            or with `batch.multiplicity`.
        uses_knowledge: Whether the method reads `task.knowledge`.
        needs_true_labels: Whether true labels replace the training candidates, for a ceiling.
        finish_only_reports: Whether `finish` changes no prediction, so that folds can skip it.
    """

    merges_nodes: ClassVar[bool] = False
    uses_knowledge: ClassVar[bool] = False
    needs_true_labels: ClassVar[bool] = False
    finish_only_reports: ClassVar[bool] = False

    def __init__(self, task: Task, *, in_channels: int | None = None) -> None:
        super().__init__()
        self.task = task
        self.network = task.network(in_channels)
        self.phase = "training"
        self.min_epochs = 0

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        """Named, weighted scalar terms. Their sum is minimised."""
        raise NotImplementedError(f"{type(self).__name__} must define loss(batch).")

    def embed(self, batch: GraphBatch) -> Tensor:
        """The graph features from which the class is predicted, `[B, width]`."""
        return self.network.embed(batch)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Logits `[B, D]`. This must not read `batch.candidates`."""
        return self.network.head(self.embed(batch))

    def start_epoch(self, epoch: int, loader: Loader) -> Mapping[str, Any] | None:
        """Called in eval mode before each epoch, counting from 0, with the training graphs.

        It may replace parameters and buffers by others of any size. What it returns, as plain
        values, goes into the history.
        """
        return None

    def follow(self, posterior: Tensor, share: float, candidates: Tensor) -> Tensor:
        """This epoch's candidates `[n, D]`, given a committee's `posterior` of the labels.

        A random `share` of the graphs get one candidate, drawn from their posterior.
        """
        drawn = torch.zeros_like(candidates).scatter_(1, torch.multinomial(posterior, 1), 1)
        return torch.where(torch.rand(len(drawn), 1) < share, drawn, candidates)

    def end_step(self, batch: GraphBatch) -> None:
        """Called without gradients after each step of the optimiser."""

    def finish(self, loader: Loader) -> Mapping[str, Any] | None:
        """Called in eval mode once the selected epoch is restored; its result is recorded."""
        return None

    def resolve(self, logits: Tensor, candidates: Tensor) -> Tensor:
        """The probability `[B, D]` of each class, given both a graph and its candidates."""
        return candidate_posterior(logits, candidates)

    @torch.no_grad()
    def logits(self, loader: Loader) -> Tensor:
        """Logits `[n, D]` for all of a loader's graphs, on the CPU. Leaves eval mode on."""
        self.eval()
        parts = [self(batch).float() for batch in loader]
        return torch.cat(parts).cpu() if parts else torch.zeros(0, self.task.num_classes)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """`load_state_dict`, for parameters and buffers whose size may have changed."""
        for name, current in self.state_dict(keep_vars=True).items():
            if name in state and current.shape != state[name].shape:
                current.data = current.new_empty(state[name].shape)
        self.load_state_dict(state)
