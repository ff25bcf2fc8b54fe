"""Data sets, features, splits and label noise."""

from gpcd.data.dataset import GraphDataset
from gpcd.data.digits import load_digits
from gpcd.data.motif import load_motif
from gpcd.data.text.benchmarks import load_sentences
from gpcd.data.text.ratings import load_rated_tweets
from gpcd.data.tu import load_tu

__all__ = [
    "GraphDataset",
    "load_digits",
    "load_motif",
    "load_rated_tweets",
    "load_sentences",
    "load_tu",
]
