"""Sentiment words: the lexicon of VADER (Hutto and Gilbert, 2014)."""

from gpcd.data.fetch import RemoteFile, fetch, github

LEXICON = RemoteFile(
    "vader/vader_lexicon.txt",
    github(
        "cjhutto/vaderSentiment/44fc044cd877310ee8278a0eadf34bcd50d41d06",
        "vaderSentiment/vader_lexicon.txt",
    ),
    "ec636f884f36b5de6a4d681b2f61c08c2ec90eeb440472033f3307d0d6fa8bc9",
)


def sentiment_words() -> frozenset[str]:
    """About 7500 words and emoticons that people rated as not neutral, in lower case."""
    lines = fetch(LEXICON)[0].read_text(encoding="utf-8").splitlines()
    return frozenset(line.partition("\t")[0].lower() for line in lines if line)
