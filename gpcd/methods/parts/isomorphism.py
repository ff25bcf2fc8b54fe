"""The two isomorphism statistics that HTML regresses on. Both ignore edge weights."""

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.methods.parts.ranking import nearby_nodes


def colour_overlap(batch: GraphBatch, other: GraphBatch, rounds: int = 3) -> Tensor:
    """J `[B]`: `Σ min(n_k, n′_k) / Σ max(n_k, n′_k)` over the Weisfeiler-Lehman colours k.

    Graph g of one batch is compared with graph g of the other. Colours start as degrees. They
    are 64-bit hashes, so that both graphs share a palette without a table.
    """
    keys = torch.cat([_scramble(_colours(part, rounds) + part.batch) for part in (batch, other)])
    colour = keys.unique(return_inverse=True)[1]
    surplus = torch.ones(len(keys), device=keys.device)
    surplus[len(batch.x) :] = -1
    surplus = torch.zeros_like(surplus).index_add_(0, colour, surplus).abs()
    owner = torch.zeros_like(colour).scatter_(0, colour, torch.cat([batch.batch, other.batch]))
    unmatched = surplus.new_zeros(batch.num_graphs).index_add_(0, owner, surplus)
    total = batch.sizes + other.sizes
    return (total - unmatched) / (total + unmatched).clamp_min(1)


def _colours(batch: GraphBatch, rounds: int) -> Tensor:
    source, target = batch.edge_index
    colours = batch.adjacency.matrix.ptr.diff().long()
    for _ in range(rounds):
        messages = _scramble(colours)
        own = _scramble(messages + 1)
        colours = own.index_add_(0, target, messages.index_select(0, source))
    return _scramble(colours)


def _scramble(values: Tensor) -> Tensor:
    """Multiply-and-shift mixing, in wrapping 64-bit arithmetic."""
    for factor in (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D):
        values = (values + 1) * factor
        values = values ^ (values >> 31)
    return values


def patches(batch: GraphBatch, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each graph, or if it has over `size` nodes a random connected patch of it, in dense form.

    Returns:
        The row of the batch in each slot `[B, size]`; whether the slot is used `[B, size]`; and
        the undirected edges between slots `[B, size, size]`, without self-loops. The last two
        are bool.
    """
    counts = batch.ptr.diff().clamp_max(size)
    kept = nearby_nodes(batch, counts)
    # Nodes outside the patch all go to one spare slot, which is then cut off.
    slot = (kept.cumsum(0) - 1 - (counts.cumsum(0) - counts)[batch.batch]).where(kept, size)
    place = batch.batch * (size + 1) + slot
    rows = slot.new_zeros(batch.num_graphs * (size + 1))
    rows.scatter_(0, place, torch.arange(len(slot), device=slot.device))
    source, target = batch.edge_index
    cell = place.index_select(0, target) * (size + 1) + slot.index_select(0, source)
    edges = kept.new_zeros(len(rows) * (size + 1)).scatter_(0, cell, True)
    edges = edges.view(-1, size + 1, size + 1)[:, :size, :size]
    used = torch.arange(size, device=slot.device) < counts[:, None]
    return rows.view(-1, size + 1)[:, :size], used, (edges | edges.mT) & ~used.diag_embed()


def overlap_coefficients(edges: Tensor) -> Tensor:
    """ω `[B, n, n]` for `edges` `[B, n, n]`: `|E_uv| |V_uv| / (|V_uv| - 1)`, with unit row sums.

    V_uv is the intersection of the closed neighbourhoods of u and v, and E_uv the edges within
    it. ω is 0 if u = v or V_uv has under two nodes. It takes n⁴ operations and n³ numbers.
    """
    own = torch.eye(edges.size(1), dtype=torch.bool, device=edges.device)
    with torch.autocast(edges.device.type, enabled=False):
        closed = (edges | own).float()
        shared = (closed[:, :, None] * closed[:, None]).flatten(1, 2)
        within = (shared @ edges.float()).mul_(shared).sum(2).view_as(edges) / 2
        nodes = closed @ closed
    omega = (within * nodes / (nodes - 1).clamp_min(1)).masked_fill(own, 0)
    return omega / omega.sum(2, keepdim=True).clamp_min(1)
