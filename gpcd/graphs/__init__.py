"""Graphs in memory: packed storage, batches and sparse propagation."""

from gpcd.graphs.packed import PackedGraphs

__all__ = ["PackedGraphs"]
