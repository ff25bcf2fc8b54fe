"""The facts that data.md states about the text sets: python docs/studies/data_study.py"""

import random

from gpcd.data import load_rated_tweets
from gpcd.data.fetch import fetch
from gpcd.data.text.corpora import CORPORA

Words = tuple[str, ...]


def within(train: list[Words], test: list[Words]) -> float:
    """The share of test phrases that occur word for word within a training phrase."""
    parts = {t[i:j] for t in train for j in range(len(t) + 1) for i in range(j)}
    return sum(phrase in parts for phrase in test) / len(test)


if __name__ == "__main__":
    corpus = CORPORA["sst2"]
    texts = [tuple(sentence.text.split()) for sentence in corpus.read(*fetch(*corpus.files))]
    mixed = random.Random(0).sample(texts, len(texts))
    print(f"Graph-SST2, random split: {within(mixed[:56034], mixed[-7004:]):.1%} leak")
    print(f"Graph-SST2, official split: {within(texts[:67349], texts[-1821:]):.1%} leak")
    data = load_rated_tweets(0)
    unvoted = (data.candidates[range(len(data)), data.y] == 0).float().mean()
    print(f"rated_tweets: the truth has no vote for {unvoted:.1%}")
