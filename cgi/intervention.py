"""The interventions: predictions with all, none and random samples of the neighbours."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .calling import masked_forward, with_self_loops
from .errors import CGIError, CGIWarning
from .graph import check_graph
from .guard import borrowed, seed_torch
from .outputs import as_scores, check_finite, reading


@dataclass(frozen=True)
class Evidence:
    """What the interventions show. Every field is a float `[N, C]` tensor on the CPU.

    Attributes:
        original: ŷ = f(x, N(x)), the class probabilities with all neighbours.
        isolated: ŷˢ = f(x, do(N = ∅)), the probabilities with none: the slides' "Self".
        mean: The mean of the K predictions f(x, N(x)_k) under random edge dropping.
        variance: Their variance v, the causal uncertainty (divided by K, not K − 1).
    """

    original: Tensor
    isolated: Tensor
    mean: Tensor
    variance: Tensor

    @classmethod
    def from_predictions(
        cls, original: Any, isolated: Any, samples: Iterable[Any] = ()
    ) -> "Evidence":
        """Take predictions made elsewhere: `[N, C]` logits or probabilities, in arrays or tensors.

        Args:
            original: The predictions with all edges.
            isolated: The predictions without any edge.
            samples: The predictions under edge dropping, which are read one at a time. Without any,
                the causal uncertainty is 0.
        """
        original, isolated = as_scores(original), as_scores(isolated)
        read = reading(original, isolated)
        return _summarise(read(original), read(isolated), map(read, map(as_scores, samples)))

    @property
    def uncertainty(self) -> Tensor:
        """`[N]`: v[z], the causal uncertainty of the originally predicted class z."""
        return self.variance.gather(1, self.original.argmax(1, keepdim=True)).squeeze(1)


def intervene(
    model: Any, data: Any, samples: int = 50, drop_rate: float = 0.15, seed: int = 0
) -> Evidence:
    """Run `model` on `data` with all edges, with none, and on `samples` random subsets.

    A node is not its own neighbour, so self-loops always stay. No label is read. The samples and
    their statistics stay on the model's device; only the four results are copied to the CPU.

    Args:
        model: A trained module or function, called as `model(x, edge_index)` or `model(data)`.
        data: A PyG `Data` with `x` `[N, F]` and `edge_index`.
        samples: K, the number of predictions under random edge dropping.
        drop_rate: The probability that a pair of neighbours is dropped in one of those.
        seed: Decides which edges are dropped.
    """
    check_graph(data)
    check_sampling(samples, drop_rate)
    source, target = data.edge_index
    with borrowed(model, data.x.device):
        forward = _repeatable(model, data, seed)
        original = forward(torch.ones_like(source, dtype=torch.bool))
        isolated = _without_edges(forward, source == target)
        read = reading(original, isolated)
        original, isolated = check_finite(read(original)), check_finite(read(isolated))
        if _constant(isolated) and not _constant(original):
            isolated = _through_self_loops(model, data, seed, read, isolated)
        masks = edge_samples(data.edge_index, samples, drop_rate, seed)
        return _summarise(original, isolated, map(read, map(forward, masks)))


def check_sampling(samples: int, drop_rate: float) -> None:
    if not isinstance(samples, int) or samples < 0:
        raise CGIError(f"samples must be a whole number, 0 or more, not {samples!r}.")
    if not 0 <= drop_rate <= 1:
        raise CGIError(f"drop_rate must lie between 0 and 1, not {drop_rate!r}.")


def edge_samples(edge_index: Tensor, samples: int, drop_rate: float, seed: int) -> Iterator[Tensor]:
    """Yield bool `[E]` masks that drop each pair of neighbours with probability `drop_rate`.

    All edges between two nodes share one draw, so an undirected graph stays undirected. The
    draws depend on neither the device nor the order of the edges.
    """
    if samples == 0 or edge_index.numel() == 0:
        return
    source, target = edge_index
    low, high = torch.minimum(source, target), torch.maximum(source, target)
    pairs, pair_of_edge = (low * (high.max() + 1) + high).unique(return_inverse=True)
    loops = source == target
    generator = torch.Generator().manual_seed(seed)
    for _ in range(samples):
        kept = torch.rand(len(pairs), generator=generator) >= drop_rate
        yield kept.to(edge_index.device, non_blocking=True).index_select(0, pair_of_edge) | loops


def _summarise(original: Tensor, isolated: Tensor, samples: Iterable[Tensor]) -> Evidence:
    def checked(prediction: Tensor) -> Tensor:
        if prediction.shape != original.shape:
            raise CGIError(
                f"A prediction has shape {list(prediction.shape)}, not {list(original.shape)} "
                "like the original one."
            )
        return prediction.to(original.device)

    if _alike(check_finite(original), check_finite(checked(isolated))):
        raise CGIError(
            "Removing the edges changes no prediction, so there is no causal effect. The model "
            "ignores its edge_index (an MLP, or a graph that it stored or cached itself), or the "
            "graph has no edges. Pass a model that uses the edges it is given."
        )
    mean, squares, count = original.clone(), torch.zeros_like(original), 0
    for count, sample in enumerate(samples, 1):  # Welford's update: memory does not grow with K
        step = (current := checked(sample)) - mean
        mean = current.clone() if count == 1 else mean.add_(step, alpha=1 / count)
        squares.addcmul_(step, current - mean)
    fields = original, isolated, check_finite(mean), squares.clamp_(min=0) / max(count, 1)
    return Evidence(*(field.cpu() for field in fields))


def _repeatable(model: Any, data: Any, seed: int) -> Callable[[Tensor], Tensor]:
    """A forward pass in which only the edges vary, even if the model draws random numbers."""
    bound = masked_forward(model, data)

    def forward(keep: Tensor) -> Tensor:
        seed_torch(seed, data.x.device)
        output = as_scores(bound(keep))
        if len(output) != len(data.x):
            raise CGIError(
                f"The model returned {len(output)} rows for {len(data.x)} nodes. "
                "It must score every node."
            )
        return output

    return forward


def _without_edges(forward: Callable[[Tensor], Tensor], loops: Tensor) -> Tensor:
    try:
        return forward(loops)
    except (RuntimeError, IndexError, AssertionError) as error:
        raise CGIError(
            f"The model runs on all edges, but fails without them ({error}). If it holds edge "
            "weights of its own, put them in data.edge_weight and take them as the parameter "
            "edge_weight, so that they are dropped with their edges."
        ) from error


def _through_self_loops(
    model: Any, data: Any, seed: int, read: Callable[[Tensor], Tensor], without_loops: Tensor
) -> Tensor:
    """The isolated prediction of a model that sees a node's features through its edges only."""
    looped = with_self_loops(data)
    isolated = read(_repeatable(model, looped, seed)(looped.edge_index[0] == looped.edge_index[1]))
    if _constant(isolated):
        return without_loops
    warnings.warn(
        "Without edges the model gives every node the same output (add_self_loops=False?), so "
        "the isolated prediction was made with one self-loop per node.",
        CGIWarning,
        stacklevel=2,
    )
    return isolated


def _alike(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).abs().max() <= 1e-6)


def _constant(prediction: Tensor) -> bool:
    return _alike(prediction, prediction[:1])
