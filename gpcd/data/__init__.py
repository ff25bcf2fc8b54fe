"""Data sets, features, splits and label noise."""

from gpcd.data.conversion import from_networkx
from gpcd.data.dataset import GraphDataset
from gpcd.data.files.labelled import load_files
from gpcd.data.files.nodes import load_node_files as load_node_files
from gpcd.data.files.unlabelled import read_new_graphs
from gpcd.data.sources.candidates import load_candidate_sets as load_candidate_sets
from gpcd.data.sources.digits import load_digits
from gpcd.data.sources.motif import load_motif as load_motif
from gpcd.data.sources.tu import load_tu as load_tu
from gpcd.data.text.benchmarks import load_sentences as load_sentences
from gpcd.data.text.ratings import load_rated_tweets as load_rated_tweets, rated_tweets_table

__all__ = [
    "GraphDataset",
    "from_networkx",
    "load_digits",
    "load_files",
    "rated_tweets_table",
    "read_new_graphs",
]
