"""Graphs made ready for training: normalised once, and cut into batches by index."""

from typing import NamedTuple

import torch
from torch import Tensor

from gpcd.graphs.adjacency import Adjacency, Rows
from gpcd.graphs.batch import GraphBatch
from gpcd.graphs.packed import PackedGraphs, pointers
from gpcd.graphs.quotient import merge_equivalent
from gpcd.graphs.sparse import normalised, to_matrix, transposed

_WORTH_MERGING = 0.85  # share of distinct nodes below which merging pays
_MOST_PROPAGATED_BYTES = 1_500_000_000
_DEVICE_SHARE = 0.5  # of the free memory, which the graphs may fill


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

    def cut(self, graphs: Tensor, sample_id: Tensor, candidates: Tensor) -> GraphBatch:
        """The batch of `graphs` `[B]`. The arguments are on the CPU; nothing waits for CUDA."""
        matrices = [self._edges] + ([] if self._reverse is None else [self._reverse])
        bounds = torch.stack([graphs, graphs + 1])
        spans = torch.stack(
            [ptr[bounds] for ptr in (self._node_ptr, *(m.edge_ptr for m in matrices))]
        )
        counts = spans[:, 1] - spans[:, 0]
        totals, firsts = counts.sum(1).tolist(), counts.cumsum(1) - counts
        # For nodes and for edges: how many each graph has, and how far the batch moves them.
        plan = torch.cat([counts, spans[:, 0] - firsts, firsts[:1], sample_id[None]])
        if self._home.type == "cuda":  # one upload, which float64 holds exactly
            both = _move(torch.cat([plan.double(), candidates.T.double()]), self._home)
            plan, candidates = both[: len(plan)].long(), both[len(plan) :].T.to(candidates.dtype)
        counts, shifts, (first_row, sample_id) = plan.split([len(totals), len(totals), 2])

        def chosen(kind: int) -> tuple[Tensor, Tensor]:
            graph = torch.repeat_interleave(counts[kind], output_size=totals[kind])
            steps = torch.arange(totals[kind], device=self._home)
            return graph, steps.add_(shifts[kind].index_select(0, graph))

        batch, nodes = chosen(0)
        rows, edges = [], []
        for kind, matrix in enumerate(matrices, 1):
            graph, taken = chosen(kind)
            source = matrix.source.index_select(0, taken).add_(first_row.index_select(0, graph))
            ptr = pointers(matrix.degree.index_select(0, nodes)).int()
            rows.append(Rows(*map(self._send, (ptr, source, matrix.value.index_select(0, taken)))))
            edges.append(taken)
        return GraphBatch(
            x=self._send(self._x.index_select(0, nodes)),
            batch=self._send(batch),
            adjacency=Adjacency(rows[0], rows[-1], self._take(self._weight, edges[0])),
            sample_id=self._send(sample_id),
            candidates=self._send(candidates),
            multiplicity=self._take(self._multiplicity, nodes),
            propagated=self._take(self._propagated, nodes),
            edge_attr=self._take(self._edge_attr, edges[0]),
        )

    def _place(self, graphs: PackedGraphs) -> _Edges:
        assert graphs.weight is not None
        tensors = graphs.row_ptr.diff(), graphs.source, graphs.weight
        return _Edges(graphs.edge_ptr, *(tensor.to(self._home) for tensor in tensors))

    def _take(self, tensor: Tensor | None, rows: Tensor) -> Tensor | None:
        return None if tensor is None else self._send(tensor.index_select(0, rows))

    def _send(self, tensor: Tensor) -> Tensor:
        return _move(tensor, self.device)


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
    result, start = torch.empty(nodes, width), 0
    for chunk in graphs.chunks():
        matrix = to_matrix(chunk)
        rows = Rows(*map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data)))
        result[start : start + len(chunk.x)] = rows.times(chunk.x)
        start += len(chunk.x)
    return result


def _fits(graphs: PackedGraphs, device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    needed = 2 * graphs.x.nbytes + 20 * len(graphs.source) + 20 * len(graphs.x)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return needed < _DEVICE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
