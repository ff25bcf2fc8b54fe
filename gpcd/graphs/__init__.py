"""Graphs in memory: packed storage, batches and sparse propagation."""

from gpcd.graphs.batch import GraphBatch
from gpcd.graphs.from_pyg import pack as pack
from gpcd.graphs.loader import Loader
from gpcd.graphs.packed import PackedGraphs as PackedGraphs
from gpcd.graphs.store import GraphStore as GraphStore

__all__ = ["GraphBatch", "Loader"]
