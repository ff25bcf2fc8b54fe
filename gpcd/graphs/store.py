"""Graphs made ready for training: normalised once, and cut into batches by index."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from gpcd.graphs.adjacency import CSR, Adjacency
from gpcd.graphs.batch import GraphBatch
from gpcd.graphs.packed import PackedGraphs, pointers
from gpcd.graphs.quotient import merge_equivalent
from gpcd.graphs.sparse import normalised, to_matrix, transposed
from gpcd.system.spill import stacked

_WORTH_MERGING = 0.85  # share of distinct nodes below which merging pays
_MOST_PROPAGATED_BYTES = 1_500_000_000
_DEVICE_SHARE = 0.5  # of the free memory, which the graphs may fill
_CUT_AT_ONCE = 100_000  # rows plus edges, whose indices then still fit in a CPU's cache


class _Edges(NamedTuple):
    """One sparse matrix over all graphs. `edge_ptr` stays on the CPU, to size batches there."""

    edge_ptr: Tensor
    degree: Tensor
    source: Tensor
    value: Tensor


class GraphStore:
    """Cuts batches out of packed graphs.

    The graphs move to `device` if they fit. Otherwise they stay where they are, perhaps in a
    mapped file, and each batch moves.

    Args:
        merge_depth: If given, merge the nodes that an encoder of this depth cannot tell apart,
            provided that there are enough of them.
    """

    def __init__(
        self, graphs: PackedGraphs, device: torch.device, merge_depth: int | None = None
    ) -> None:
        weight, edge_attr, multiplicity = graphs.weight, graphs.edge_attr, None
        graphs = normalised(graphs)
        if merge_depth is not None and _worth_merging(graphs, merge_depth):
            graphs, multiplicity = merge_equivalent(graphs, merge_depth)
            weight = edge_attr = None
        reverse, propagated = transposed(graphs), _propagated(graphs)

        self.device = device
        self._home = device if _fits(graphs, device) else torch.device("cpu")
        self._node_ptr, self._x = graphs.node_ptr, graphs.x.to(self._home)
        self._weight, self._edge_attr, self._multiplicity, self._propagated = (
            None if tensor is None else tensor.to(self._home)
            for tensor in (weight, edge_attr, multiplicity, propagated)
        )
        self._edges = self._place(graphs)
        self._reverse = None if reverse is graphs else self._place(reverse)

    def __len__(self) -> int:
        return len(self._node_ptr) - 1

    @property
    def num_rows(self) -> int:
        """The nodes that are left after merging."""
        return len(self._x)

    def sizes(self) -> tuple[Tensor, Tensor]:
        """Each graph's rows and edges, `[G]` each."""
        return self._node_ptr.diff(), self._edges.edge_ptr.diff()

    def cut(
        self, graphs: Tensor, sample_id: Tensor, candidates: Tensor, batch_size: int
    ) -> Iterator[GraphBatch]:
        """`graphs` `[n]` in batches. The arguments are on the CPU; nothing waits for CUDA.

        Small batches are indexed many at a time, since each operation costs more than its work.
        """
        entries = batch_size * (self.num_rows + len(self._edges.source)) / max(1, len(self))
        step = batch_size * max(1, int(_CUT_AT_ONCE / max(1, entries)))
        for start in range(0, len(graphs), step):
            part = slice(start, start + step)
            yield from self._cut(graphs[part], sample_id[part], candidates[part], batch_size)

    def _cut(
        self, graphs: Tensor, sample_id: Tensor, candidates: Tensor, batch_size: int
    ) -> Iterator[GraphBatch]:
        matrices = [self._edges] + ([] if self._reverse is None else [self._reverse])
        plan, sizes = _plan([self._node_ptr, *(m.edge_ptr for m in matrices)], graphs, batch_size)
        plan = torch.cat([plan, sample_id[None]])
        if self._home.type == "cuda":  # one upload, which float64 holds exactly
            both = _move(torch.cat([plan.double(), candidates.T.double()]), self._home)
            plan, candidates = both[: len(plan)].long(), both[len(plan) :].T.to(candidates.dtype)
        counts, shifts, (first_row, place, sample_id) = plan.split([len(sizes), len(sizes), 3])

        def chosen(kind: int) -> tuple[Tensor, Tensor]:
            graph = torch.repeat_interleave(counts[kind], output_size=sum(sizes[kind]))
            steps = torch.arange(len(graph), device=self._home)
            return graph, steps.add_(shifts[kind].index_select(0, graph))

        owner, nodes = chosen(0)
        first_row, rows, edges = first_row.int(), [], []
        for kind, matrix in enumerate(matrices, 1):
            graph, taken = chosen(kind)
            source = matrix.source.index_select(0, taken).add_(first_row.index_select(0, graph))
            ptr = pointers(matrix.degree.index_select(0, nodes)).int()
            whole = CSR(*map(self._send, (ptr, source, matrix.value.index_select(0, taken))))
            rows.append(_blocks(whole, sizes[0], sizes[kind]))
            edges.append(taken.split(sizes[kind]))
        for blocks, own_nodes, own_edges, batch, samples, votes in zip(
            zip(*rows, strict=True),
            nodes.split(sizes[0]),
            edges[0],
            self._send(place.index_select(0, owner)).split(sizes[0]),
            self._send(sample_id).split(batch_size),
            self._send(candidates).split(batch_size),
            strict=True,
        ):
            yield GraphBatch(
                x=self._send(self._x.index_select(0, own_nodes)),
                batch=batch,
                adjacency=Adjacency(blocks[0], blocks[-1], self._take(self._weight, own_edges)),
                sample_id=samples,
                candidates=votes,
                multiplicity=self._take(self._multiplicity, own_nodes),
                propagated=self._take(self._propagated, own_nodes),
                edge_attr=self._take(self._edge_attr, own_edges),
            )

    def _place(self, graphs: PackedGraphs) -> _Edges:
        assert graphs.weight is not None
        tensors = graphs.row_ptr.diff(), graphs.source, graphs.weight
        return _Edges(graphs.edge_ptr, *(tensor.to(self._home) for tensor in tensors))

    def _take(self, tensor: Tensor | None, rows: Tensor) -> Tensor | None:
        return None if tensor is None else self._send(tensor.index_select(0, rows))

    def _send(self, tensor: Tensor) -> Tensor:
        return _move(tensor, self.device)


def _plan(ptrs: list[Tensor], graphs: Tensor, batch_size: int) -> tuple[Tensor, list[list[int]]]:
    """Where n graphs go, for K kinds of entry (rows, then edges) with offsets `ptrs` in the store.

    Returns:
        `[2K + 2, n]`: each graph's entries of each kind, how far they move, its first row in its
        batch, and its place there. And for each kind, the entries of each batch.
    """
    bounds = torch.stack([graphs, graphs + 1])
    starts, stops = torch.stack([ptr[bounds] for ptr in ptrs], 1)
    counts, steps = stops - starts, torch.arange(len(graphs))
    firsts, place = counts.cumsum(1) - counts, steps % batch_size
    first_row = firsts[0] - firsts[0, steps - place]
    sizes = firsts[:, ::batch_size].diff(append=counts.sum(1, keepdim=True))
    return torch.cat([counts, starts - firsts, first_row[None], place[None]]), sizes.tolist()


def _blocks(matrix: CSR, rows: list[int], entries: list[int]) -> Iterator[CSR]:
    """Consecutive blocks of so many `rows` and `entries`."""
    row = entry = 0
    columns, values = matrix.column.split(entries), matrix.value.split(entries)
    for height, count, column, value in zip(rows, entries, columns, values, strict=True):
        ptr = matrix.ptr[row : row + height + 1]
        yield CSR(ptr - entry if entry else ptr, column, value)
        row, entry = row + height, entry + count


def _move(tensor: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


def _worth_merging(graphs: PackedGraphs, depth: int) -> bool:
    sample = graphs.select(torch.arange(0, len(graphs), max(1, len(graphs) // 64)))
    return len(merge_equivalent(sample, depth)[0].x) < _WORTH_MERGING * len(sample.x)


def _propagated(graphs: PackedGraphs) -> Tensor | None:
    """`Â x`, unless reading it back would cost more than propagating in each step."""
    nodes, width = graphs.x.shape
    if width * nodes > 32 * len(graphs.source) or graphs.x.nbytes > _MOST_PROPAGATED_BYTES:
        return None

    def of_chunk(chunk: PackedGraphs) -> Tensor:
        matrix = to_matrix(chunk)
        rows = CSR(*map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data)))
        return rows.times(chunk.x)

    return stacked(map(of_chunk, graphs.chunks()))


def _fits(graphs: PackedGraphs, device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    needed = 2 * graphs.x.nbytes + 20 * len(graphs.source) + 20 * len(graphs.x)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return needed < _DEVICE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
