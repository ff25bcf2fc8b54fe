"""Data sets for node classification, their splits, and added cross-class edges."""

from gpcd.data.nodes.arxiv import ogbn_arxiv
from gpcd.data.nodes.cross_edges import add_cross_edges
from gpcd.data.nodes.dataset import NodeDataset
from gpcd.data.nodes.digits import digits
from gpcd.data.nodes.npz import amazon_photo, chameleon
from gpcd.data.nodes.planetoid import planetoid
from gpcd.data.nodes.splits import split_nodes

__all__ = [
    "NodeDataset",
    "add_cross_edges",
    "amazon_photo",
    "chameleon",
    "digits",
    "ogbn_arxiv",
    "planetoid",
    "split_nodes",
]
