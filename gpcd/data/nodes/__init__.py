"""Data sets for node classification, their splits, and added cross-class edges."""

from gpcd.data.nodes.arxiv import load_ogbn_arxiv as load_ogbn_arxiv
from gpcd.data.nodes.cross_edges import add_cross_edges
from gpcd.data.nodes.dataset import NodeDataset as NodeDataset
from gpcd.data.nodes.digits import load_digits
from gpcd.data.nodes.metattack import load_metattack as load_metattack
from gpcd.data.nodes.npz import (
    load_amazon_photo as load_amazon_photo,
    load_chameleon as load_chameleon,
    load_minesweeper as load_minesweeper,
    load_squirrel as load_squirrel,
)
from gpcd.data.nodes.planetoid import load_planetoid as load_planetoid
from gpcd.data.nodes.splits import split_nodes as split_nodes

__all__ = ["add_cross_edges", "load_digits"]
