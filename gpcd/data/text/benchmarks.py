"""Graph-Twitter, Graph-SST5 and Graph-SST2."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from gpcd.data.cache import load_graphs, prepared, save_selection
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL, GraphDataset
from gpcd.data.text.corpora import CORPORA
from gpcd.data.text.dig import find_dig, load_dig
from gpcd.data.text.embedder import DEFAULT_EMBEDDER
from gpcd.data.text.parser import DEFAULT_PARSER
from gpcd.data.text.pipeline import fetch_with_models, sentence_graphs
from gpcd.errors import UserError

# Tokens in the shortest test sentence, the longest test sentence and the shortest of the rest.
_LENGTHS = {"twitter": (3, 10, 14), "sst5": (3, 4, 9), "sst2": (3, 4, 9)}


def load_sentences(
    corpus: Literal["twitter", "sst5", "sst2"],
    split: Literal["random", "official", "length"] | None = None,
    parser: str = DEFAULT_PARSER,
    embedder: str = DEFAULT_EMBEDDER,
    dig: str | Path | None = None,
) -> GraphDataset:
    """Sentences as dependency trees with a BERT vector a token, and their sentiment.

    Args:
        corpus: `twitter`, `sst5` or `sst2`.
        split: `random` leaves the split to the run. `official` is the corpus's own; Twitter has no
            validation part, so every tenth training tweet serves. `length` trains on long sentences
            and tests on short ones; the others are left out. The default is `random`, but
            `official` for `sst2`, whose phrases overlap and so leak across a random split.
        parser: A spaCy model's name or folder.
        embedder: A BERT-like model's name on Hugging Face, or its folder.
        dig: A folder with DIG's ready-made files. They are also used if they lie in the data folder
            or in a mirror that is a folder; `source["kind"]` is then `dig`.
    """
    split = split or ("official" if corpus == "sst2" else "random")
    folder = find_dig(CORPORA[corpus].dig_name, dig)
    data = load_dig(folder, CORPORA[corpus]) if folder else _build(corpus, parser, embedder)
    data, splits = replace(data, source={**data.source, "split": split}), None
    if split == "length":
        return _only_split(replace(data, splits=length_split(data.graphs.sizes, *_LENGTHS[corpus])))
    if split == "official":
        if data.splits is None:
            raise UserError(
                f"The official split needs {CORPORA[corpus].dig_name}_split_indices.txt in "
                f"{folder}. Add it, or set dataset.split=random."
            )
        splits = data.splits.clone()
        if not (splits == VAL).any():
            splits[(splits == TRAIN).nonzero()[9::10, 0]] = VAL
    return replace(data, splits=splits)


def _only_split(data: GraphDataset) -> GraphDataset:
    """Without the graphs that are in no split, and with the features still mapped from disk."""
    assert data.splits is not None
    chosen, graphs = (data.splits != UNKNOWN).nonzero()[:, 0], data.graphs
    kept = replace(data, graphs=graphs.with_features(graphs.x[:, :0])).select(chosen)
    key = {"of": data.source["cache"], "graphs": chosen.tolist()}
    folder = prepared("selection", key, lambda folder: save_selection(folder, graphs, chosen))
    return replace(kept, graphs=load_graphs(folder))


def length_split(sizes: Tensor, shortest_test: int, longest_test: int, shortest: int) -> Tensor:
    """DIR's degree shift, which for trees is a shift in length.

    Of the graphs with at least `shortest` nodes, the first tenth validates and the rest trains.
    """
    splits = torch.full_like(sizes, UNKNOWN)
    pool = (sizes >= shortest).nonzero()[:, 0]
    splits[pool] = TRAIN
    splits[pool[: len(pool) // 10]] = VAL
    splits[(sizes >= shortest_test) & (sizes <= longest_test)] = TEST
    return splits


def _build(name: str, parser: str, embedder: str) -> GraphDataset:
    corpus = CORPORA[name]
    paths = fetch_with_models(corpus.files, parser, embedder)
    texts, labels, splits = zip(*corpus.read(*paths), strict=True)
    built = sentence_graphs(name, texts, parser, embedder)
    y, source = torch.tensor(labels), {"kind": "corpus", "name": name, **built.source}
    return replace(
        built, class_names=corpus.class_names, y=y, splits=torch.tensor(splits), source=source
    )
