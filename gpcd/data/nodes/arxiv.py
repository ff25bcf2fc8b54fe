"""ogbn-arxiv (Hu et al. 2020), read from OGB's own archive without the `ogb` package."""

import gzip
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from gpcd.data.cache import load_array, prepared, save_array
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.fetch import RemoteFile, fetch, file_hash
from gpcd.data.nodes.dataset import NodeDataset, simple_undirected
from gpcd.data.text.embedder import load_pretrained
from gpcd.errors import UserError

MEMBERS = {
    "edges": "raw/edge",
    "features": "raw/node-feat",
    "labels": "raw/node-label",
    "papers": "mapping/nodeidx2paperid",
    "categories": "mapping/labelidx2arxivcategeory",  # OGB's spelling
    "train": "split/time/train",
    "valid": "split/time/valid",
    "test": "split/time/test",
}
TEXTS_PER_FILE = 4096
TEXTS_PER_BATCH = 32


def load_ogbn_arxiv(
    features: Literal["skipgram", "roberta"] = "skipgram",
    embedder: str = "FacebookAI/roberta-base",
    device: str | torch.device = "cpu",
) -> NodeDataset:
    """Citations between arXiv papers, made undirected, and split by year.

    Papers up to 2017 train, those of 2018 are held out, and later ones are tested.

    Args:
        features: OGB's 128 averaged word vectors, or the mean of `embedder`'s last layer over
            title and abstract. Each column is standardised. The embedder is not fine-tuned.
        embedder: A Hugging Face model's name or folder.
        device: Where the embedder runs.
    """
    url = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
    (archive,) = fetch(RemoteFile("ogb/arxiv.zip", url, check=_check_archive))
    papers = [str(paper) for paper in _table(archive, "papers", header=0)[:, 1]]
    if features == "roberta":
        x = _text_features(papers, embedder, torch.device(device))
    else:
        x = torch.from_numpy(_table(archive, "features", dtype=np.float32))
    splits = torch.full((len(papers),), UNKNOWN)
    for member, part in (("train", TRAIN), ("valid", VAL), ("test", TEST)):
        splits[torch.from_numpy(_table(archive, member, dtype=np.int64)[:, 0])] = part
    edges = torch.from_numpy(_table(archive, "edges", dtype=np.int64)).T
    return NodeDataset(
        x=(x - x.mean(0)).div_(x.std(0).clamp(min=1e-12)).contiguous(),
        edge_index=simple_undirected(edges, len(papers)),
        y=torch.from_numpy(_table(archive, "labels", dtype=np.int64)[:, 0]),
        class_names=_table(archive, "categories", header=0)[:, 1].tolist(),
        splits=splits,
        ids=papers,
        source={"name": "ogbn-arxiv", "sha256": file_hash(archive)},
    )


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
        for start in tqdm(starts, desc="Embedding abstracts", disable=None):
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
