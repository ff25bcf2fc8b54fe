"""Data sets, features, splits and label noise."""

from gpcd.data.conversion import from_networkx
from gpcd.data.dataset import GraphDataset
from gpcd.data.digits import load_digits
from gpcd.data.files.nodes import load_node_files
from gpcd.data.files.prediction import read_new_graphs
from gpcd.data.files.training import load_files
from gpcd.data.motif import load_motif
from gpcd.data.text.benchmarks import load_sentences
from gpcd.data.text.ratings import load_rated_tweets
from gpcd.data.tu import load_tu

__all__ = [
    "GraphDataset",
    "from_networkx",
    "load_digits",
    "load_files",
    "load_motif",
    "load_node_files",
    "load_rated_tweets",
    "load_sentences",
    "load_tu",
    "read_new_graphs",
]
