"""Tweets with real disagreement: the human ratings behind VADER (Hutto and Gilbert, 2014)."""

import html
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
from annotated_types import Ge, Le
from torch import Tensor

from gpcd.data.dataset import UNKNOWN, GraphDataset
from gpcd.data.fetch import RemoteFile, fetch, github
from gpcd.data.text.embedder import DEFAULT_EMBEDDER
from gpcd.data.text.parser import DEFAULT_PARSER
from gpcd.data.text.pipeline import fetch_with_models, sentence_graphs
from gpcd.errors import UserError
from gpcd.system.seeding import generator

_CLASSES = ["negative", "neutral", "positive"]
_ARCHIVE = github(
    "cjhutto/vaderSentiment/44fc044cd877310ee8278a0eadf34bcd50d41d06",
    "additional_resources/hutto_ICWSM_2014.tar.gz",
)
_HASHES = {
    "tweets_GroundTruth.txt": "dfbe7102e2f92579ed8b19df9a3822491880697c67adf712fb66e520cc05102f",
    "tweets_anonDataRatings.txt": (
        "390d6f8f1b5c7e6f9f94ad7fea1e461ed718312d1856ae71c5812ab8ae943fa6"
    ),
}
FILES = tuple(
    RemoteFile(f"vader/{name}", _ARCHIVE, sha256, in_archive=True)
    for name, sha256 in _HASHES.items()
)


def load_rated_tweets(
    seed: int = 0,
    raters: Annotated[int, Ge(1), Le(19)] = 3,
    parser: str = DEFAULT_PARSER,
    embedder: str = DEFAULT_EMBEDDER,
) -> GraphDataset:
    """4200 tweet-like texts, each rated from −4 to 4 by at least 20 people.

    Candidates are the signs that `raters` of them gave, drawn by `seed`. The true class is the
    most common sign among the others, so it may be in no candidate set. Texts on which the others
    tie are left out; `source` counts all texts. All seeds share one cache of graphs.

    Args:
        seed: Decides the random draws.
        raters: How many ratings of each text become its votes.
        parser: A spaCy model's name or folder.
        embedder: A BERT-like model's name on Hugging Face, or its folder.
    """
    texts, ratings = map(_last_column, fetch_with_models(FILES, parser, embedder))
    votes, y = sample_raters([json.loads(ratings[key]) for key in texts], raters, seed)
    built = sentence_graphs("vader", list(map(html.unescape, texts.values())), parser, embedder)
    source = {"kind": "rated_tweets", "graphs": len(y), **built.source}
    data = replace(built, class_names=_CLASSES, y=y, candidates=votes, ids=[*texts], source=source)
    return data.select((y != UNKNOWN).nonzero()[:, 0])


def rated_tweets_table() -> Any:
    """The same texts as a data frame, with the `label` that most of their raters gave.

    Texts on which the raters tie are left out.
    """
    import pandas as pd

    texts, ratings = map(_last_column, fetch(*FILES))
    y = sample_raters([json.loads(ratings[key]) for key in texts], 0, 0)[1].tolist()
    rows = zip(map(html.unescape, texts.values()), y, strict=True)
    return pd.DataFrame([{"text": t, "label": _CLASSES[c]} for t, c in rows if c != UNKNOWN])


def sample_raters(ratings: Sequence[list[int]], raters: int, seed: int) -> tuple[Tensor, Tensor]:
    """The drawn raters' votes `[G, 3]`, and the others' most common sign `[G]`, or `UNKNOWN`."""
    if raters >= (fewest := min(map(len, ratings))):
        raise UserError(f"Some texts have only {fewest} raters. Set dataset.raters below that.")
    stream, drawn, others = generator(seed, "raters"), [], []
    for row in ratings:
        signs = torch.tensor(row).sign()[torch.randperm(len(row), generator=stream)] + 1
        drawn.append(signs[:raters].bincount(minlength=len(_CLASSES)))
        others.append(signs[raters:].bincount(minlength=len(_CLASSES)))
    counts, classes = torch.stack(others).topk(2)
    y = torch.where(counts[:, 0] > counts[:, 1], classes[:, 0], UNKNOWN)
    return torch.stack(drawn).float(), y


def _last_column(path: Path) -> dict[str, str]:
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").strip().split("\n"))
    return {row[0]: row[-1] for row in rows}
