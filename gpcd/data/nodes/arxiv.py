"""ogbn-arxiv (Hu et al. 2020), read from OGB's own archive without the `ogb` package."""

import csv
import gzip
import os
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gpcd.data.cache import load_array, prepared, save_array
from gpcd.data.dataset import SPLIT_NAMES, UNKNOWN
from gpcd.data.fetch import RemoteFile, fetch, file_hash, github
from gpcd.data.nodes.dataset import NodeDataset, simple_undirected
from gpcd.data.text.embedder import load_pretrained
from gpcd.errors import UserError
from gpcd.system.progress import progress
from gpcd.system.storage import data_root

MEMBERS = {
    "edges": "raw/edge",
    "features": "raw/node-feat",
    "labels": "raw/node-label",
    "papers": "mapping/nodeidx2paperid",
    "categories": "mapping/labelidx2arxivcategeory",  # OGB's spelling
    "train": "split/time/train",
    "val": "split/time/valid",
    "test": "split/time/test",
}
TAPE = "XiaoxinHe/TAPE/372c0961e7e241e59778971e454781364aa54f26"
BUNDLE = "machine/arxiv_gpt.npz"
"""All that `features="gpt"` needs, in one archive: `y`, `edge_index`, the nodes of `train`, `val`
and `test`, and the ranked classes `llm`, padded with −1."""
RANKS = 5
TEXTS_PER_FILE = 4096
TEXTS_PER_BATCH = 32


def load_ogbn_arxiv(
    features: Literal["skipgram", "roberta", "gpt"] = "skipgram",
    embedder: str = "FacebookAI/roberta-base",
    device: str | torch.device = "cpu",
) -> NodeDataset:
    """Citations between arXiv papers, made undirected, and split by year.

    Papers up to 2017 train, those of 2018 are held out, and later ones are tested.

    Args:
        features: `skipgram` is OGB's 128 averaged word vectors. `roberta` is the mean of
            `embedder`'s last layer over title and abstract, without fine-tuning. Both have each
            column standardised. `gpt` is the five classes that a language model ranked highest
            for each paper (He et al. 2024), one-hot for each rank.
        embedder: A Hugging Face model's name or folder.
        device: Where the embedder runs.
    """
    folders = [str(data_root() / "raw"), *filter(None, [os.environ.get("GPCD_MIRROR")])]
    bundles = [path for folder in folders if (path := Path(folder, BUNDLE).expanduser()).is_file()]
    if features == "gpt" and bundles:
        return _from_bundle(bundles[0])
    url = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
    (archive,) = fetch(RemoteFile("ogb/arxiv.zip", url, check=_check_archive))
    papers = [str(paper) for paper in _table(archive, "papers", header=0)[:, 1]]
    classes = _table(archive, "categories", header=0)[:, 1].tolist()
    if features == "gpt":
        x = _one_hot(_published_ranks(len(papers), len(classes)), len(classes))
    elif features == "roberta":
        x = _standardised(_text_features(papers, embedder, torch.device(device)))
    else:
        x = _standardised(torch.from_numpy(_table(archive, "features", dtype=np.float32)))
    parts = {name: _table(archive, name, dtype=np.int64)[:, 0] for name in SPLIT_NAMES.values()}
    arrays = {
        "y": _table(archive, "labels", dtype=np.int64)[:, 0],
        "edge_index": _table(archive, "edges", dtype=np.int64).T,
    }
    return _dataset(x, arrays | parts, classes, papers, archive)


def _from_bundle(path: Path) -> NodeDataset:
    """The bundle has no names, so papers and classes are numbered as in OGB."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            classes = [str(label) for label in range(arrays["y"].max() + 1)]
            x = _one_hot(torch.from_numpy(arrays["llm"]), len(classes))
            return _dataset(x, arrays, classes, None, path)
    except (OSError, EOFError, KeyError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {path}: {error}. Replace or delete it.") from error


def _dataset(
    x: Tensor, arrays: Mapping[str, Any], classes: list[str], papers: list[str] | None, path: Path
) -> NodeDataset:
    splits = torch.full((len(x),), UNKNOWN)
    for part, name in SPLIT_NAMES.items():
        splits[torch.from_numpy(arrays[name]).long()] = part
    return NodeDataset(
        x=x,
        edge_index=simple_undirected(torch.from_numpy(arrays["edge_index"]), len(x)),
        y=torch.from_numpy(arrays["y"]).long(),
        class_names=classes,
        splits=splits,
        ids=papers,
        source={"name": "ogbn-arxiv", "sha256": file_hash(path)},
    )


def _standardised(x: Tensor) -> Tensor:
    return (x - x.mean(0)).div_(x.std(0).clamp(min=1e-12)).contiguous()


def _one_hot(ranks: Tensor, classes: int) -> Tensor:
    """`[N, R * C]` from the ranked classes `[N, R]`. An empty rank, −1, is all zeros."""
    return (ranks[:, :, None] == torch.arange(classes)).flatten(1).float()


def _published_ranks(papers: int, classes: int) -> Tensor:
    """`[N, RANKS]` from TAPE's file, which has a line of classes, maybe empty, for each paper."""

    def read(path: Path) -> Tensor:
        lines = csv.reader(path.read_text(encoding="utf-8").splitlines())
        ranks = torch.tensor([[*map(int, line), *[UNKNOWN] * RANKS][:RANKS] for line in lines])
        if len(ranks) != papers or int(ranks.max()) >= classes:
            raise ValueError(f"it does not rank {classes} classes for {papers} papers")
        return ranks

    def check(path: Path) -> None:
        read(path)

    url = github(TAPE, "gpt_preds/ogbn-arxiv.csv")
    return read(*fetch(RemoteFile("ogb/ogbn-arxiv.csv", url, check=check)))


def read_abstracts(path: Path) -> dict[str, str]:
    """Each paper's title and abstract, from a gzipped TSV file or a tar archive of one."""
    try:
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as archive:
                members = [archive.extractfile(m) for m in archive if m.name.endswith(".tsv")]
                content = b"\n".join(member.read() for member in members if member)
        else:
            content = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise UserError(f"Cannot read {path}: {error}. Get a fresh copy of it.") from error
    rows = (line.split("\t", 2) for line in content.decode("utf-8", "replace").split("\n"))
    return {row[0]: f"{row[1]}. {row[2].strip()}" for row in rows if len(row) == 3}


def _member(name: str) -> str:
    return f"arxiv/{MEMBERS[name]}.csv.gz"


def _check_archive(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a zip archive")
    with zipfile.ZipFile(path) as archive:
        if missing := sorted({*map(_member, MEMBERS)} - {*archive.namelist()}):
            raise ValueError(f"it lacks {', '.join(missing)}")


def _table(path: Path, name: str, header: int | None = None, dtype: Any = None) -> Any:
    import pandas as pd

    try:
        with zipfile.ZipFile(path) as archive, archive.open(_member(name)) as file:
            table = pd.read_csv(file, compression="gzip", header=header, dtype=dtype)
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise UserError(
            f"Cannot read {_member(name)} in {path}: {error}. Get a fresh copy of it."
        ) from error
    return table.to_numpy(copy=True)


def _text_features(papers: list[str], embedder: str, device: torch.device) -> Tensor:
    url = "https://snap.stanford.edu/ogb/data/misc/ogbn_arxiv/titleabs.tsv.gz"
    (path,) = fetch(RemoteFile("ogb/titleabs.tsv.gz", url, check=_check_gzip))
    starts = range(0, len(papers), TEXTS_PER_FILE)

    def build(folder: Path) -> None:
        abstracts = read_abstracts(path)
        if missing := [paper for paper in papers if paper not in abstracts]:
            raise UserError(
                f"{path} has no text for {len(missing)} papers, such as {missing[0]}. "
                "Get a fresh copy of it, or use dataset.features=skipgram."
            )
        tokenizer, model = load_pretrained(embedder, device)
        for start in progress(starts, "Embedding abstracts"):
            if not (file := folder / f"{start}.npy").exists():
                texts = [abstracts[paper] for paper in papers[start : start + TEXTS_PER_FILE]]
                save_array(file, _embed(texts, tokenizer, model))

    settings = {"embedder": embedder, "texts": file_hash(path), "papers": len(papers)}
    folder = prepared("ogbn_arxiv", settings, build)
    return torch.cat([load_array(folder / f"{start}.npy") for start in starts])


def _check_gzip(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(2) != b"\x1f\x8b":
            raise ValueError("it is not a gzip file")


@torch.no_grad()
def _embed(texts: list[str], tokenizer: Any, model: Any) -> Tensor:
    """The mean of the last layer over each text's tokens. Like lengths share a batch."""
    order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
    limit = min(tokenizer.model_max_length, model.config.max_position_embeddings)
    means = []
    for batch in order.split(TEXTS_PER_BATCH):
        tokens = tokenizer(
            [texts[i] for i in batch.tolist()],
            padding=True,
            truncation=True,
            max_length=limit,
            return_tensors="pt",
        ).to(model.device)
        real = tokens["attention_mask"][:, :, None]
        means.append(((model(**tokens).last_hidden_state * real).sum(1) / real.sum(1)).cpu())
    return torch.cat(means).float()[order.argsort()]
