"""Data sets for node classification, their splits, and added cross-class edges."""

from gpcd.data.nodes.arxiv import load_ogbn_arxiv
from gpcd.data.nodes.cross_edges import add_cross_edges
from gpcd.data.nodes.dataset import NodeDataset
from gpcd.data.nodes.digits import load_digits
from gpcd.data.nodes.metattack import load_metattack
from gpcd.data.nodes.npz import load_amazon_photo, load_chameleon
from gpcd.data.nodes.planetoid import load_planetoid
from gpcd.data.nodes.splits import split_nodes

__all__ = [
    "NodeDataset",
    "add_cross_edges",
    "load_amazon_photo",
    "load_chameleon",
    "load_digits",
    "load_metattack",
    "load_ogbn_arxiv",
    "load_planetoid",
    "split_nodes",
]
