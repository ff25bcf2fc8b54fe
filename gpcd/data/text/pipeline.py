"""From sentences to cached graphs: tokens are nodes, and dependencies are undirected edges."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gpcd.data.cache import load_graphs, prepared, save_graphs
from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import unlabelled
from gpcd.data.fetch import RemoteFile, fetch
from gpcd.data.text.embedder import WordEmbedder, download_advice, is_local
from gpcd.data.text.parser import find_parser, local_parser, parse, parser_identity, parser_wheel
from gpcd.errors import UserError, import_extra
from gpcd.graphs.packed import PackedGraphs, pointers
from gpcd.system.limits import MAX_PUNCTUATION, check_tokens
from gpcd.system.progress import progress
from gpcd.system.storage import read_json, write_json

_TOKEN = re.compile(r"\w{1,20}|\S")  # to count them before the parser runs
_PUNCTUATION = re.compile(r"(?:[^\w\s]|_)+")


def fetch_with_models(files: Sequence[RemoteFile], parser: str, embedder: str) -> list[Path]:
    """Fetch a corpus, and the parser if need be, so that one error names all that is missing."""
    wheels = [] if local_parser(parser) else [parser_wheel(parser)]
    try:
        return fetch(*files, *wheels)[: len(files)]
    except UserError as error:
        try:
            import_extra("transformers", "text")
        except UserError as lacking:
            raise UserError(f"{error}\n{lacking}") from error
        if is_local(embedder):
            raise
        raise UserError(
            f"{error}\nThe text encoder is not here either. {download_advice(embedder)}"
        ) from error


def sentence_graphs(name: str, texts: Sequence[str], parser: str, embedder: str) -> GraphDataset:
    """Parse and embed the texts, or take them from the cache. An interrupted build resumes."""
    for position, text in enumerate(texts):
        if not text.strip():
            raise UserError(f"Text {position + 1} of {name} is empty.")
        check_tokens(len(_TOKEN.findall(text)), f"Text {position + 1} of {name}")
        if max(map(len, _PUNCTUATION.findall(text)), default=0) > MAX_PUNCTUATION:
            raise UserError(
                f"Text {position + 1} of {name} has more punctuation marks in a row than the limit "
                f"of {MAX_PUNCTUATION:,}. Delete them."
            )
    model = find_parser(parser)
    source = {"parser": parser_identity(model), "embedder": embedder}

    def build(folder: Path) -> None:
        trees = folder / "trees.json"
        if not trees.exists():
            write_json(trees, dict(zip(("words", "heads"), parse(texts, model), strict=True)))
        _write_graphs(folder, embedder=embedder, **read_json(trees))

    folder = prepared(name, {"texts": _digest(texts), **source}, build)
    return replace(_load(folder, source, parser), descriptions=list(texts))


def parsed_graphs(words: list[list[str]], heads: list[list[int]], embedder: str) -> GraphDataset:
    """The same for sentences that are already parsed. Heads count from 0; a root is its own."""

    def build(folder: Path) -> None:
        write_json(folder / "trees.json", {"words": words, "heads": heads})
        _write_graphs(folder, words, heads, embedder)

    folder = prepared("files", {"trees": _digest([words, heads]), "embedder": embedder}, build)
    texts = [" ".join(sentence) for sentence in words]
    return replace(_load(folder, {"embedder": embedder}, None), descriptions=texts)


def _digest(value: Sequence[Any]) -> str:
    return hashlib.sha256(json.dumps(list(value)).encode()).hexdigest()


def _load(folder: Path, source: dict[str, Any], parser: str | None) -> GraphDataset:
    tokens = list(chain.from_iterable(read_json(folder / "trees.json")["words"]))
    graphs = load_graphs(folder)
    reader = {
        "kind": "sentences",
        "parser": parser and _lasting(parser),
        "parser_identity": source.get("parser"),
        "embedder": _lasting(source["embedder"]),
        "width": graphs.x.size(1),
    }
    return unlabelled(graphs, tokens, reader, {**source, "cache": folder.name})


def _lasting(model: str) -> str:
    """A model's name as it is, or its folder in a form that holds from any working directory."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model


def _write_graphs(
    folder: Path, words: list[list[str]], heads: list[list[int]], embedder: str
) -> None:
    sizes = torch.tensor([len(sentence) for sentence in words])
    head = torch.tensor(list(chain.from_iterable(heads)))
    head += pointers(sizes)[:-1].repeat_interleave(sizes)
    child = torch.arange(len(head))
    edges = torch.stack([child, head])[:, child != head]
    both_ways = torch.cat([edges, edges.flip(0)], 1)
    trees = PackedGraphs.from_edges(torch.empty(len(head), 0), sizes, both_ways)
    save_graphs(folder, trees, features=False)
    _write_features(folder, words, embedder)


def _write_features(folder: Path, words: list[list[str]], name: str) -> None:
    """Fill `x.npy` batch by batch, noting after each how many are safely on disk."""
    embedder = WordEmbedder(name)
    batches = embedder.batches(words)
    note = folder / "scratch" / "batches_done.json"
    done = read_json(note) if note.exists() else 0
    shape = (sum(map(len, words)), embedder.width)
    x = np.lib.format.open_memmap(folder / "x.npy", "r+" if done else "w+", np.float32, shape)
    for batch in progress(batches[done:], "Embedding"):
        rows, vectors = embedder.embed(batch)
        x[rows.numpy()] = vectors.numpy()
        x.flush()
        done += 1
        write_json(note, done)
