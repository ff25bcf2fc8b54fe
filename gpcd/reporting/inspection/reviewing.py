"""The items to review, each drawn as what it is: a molecule, a sentence, a graph or a node."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import torch

from gpcd.data.nodes import NodeDataset
from gpcd.data.reading.categories import some
from gpcd.labels.annotations import Annotations
from gpcd.records.folders import hashed
from gpcd.records.record import Record
from gpcd.reporting.figures.examples import Example
from gpcd.reporting.figures.molecules import molecule_uri
from gpcd.reporting.inspection.examples import explained
from gpcd.reporting.inspection.finished import Arrays, Revisited
from gpcd.reporting.pages.review import Review
from gpcd.review import Round
from gpcd.review.worksheet import FORMAT_VERSION, WORKSHEET, migrated_worksheet, worksheet
from gpcd.system.storage import check_version, read_json

_MOST_NEIGHBOURS, _MOST_EARLIER = 30, 200


def review_of(
    record: Record,
    length: int,
    *,
    words: bool,
    arrays: Arrays | None = None,
    ids: Sequence[str] = (),
    target: str = "",
) -> Review | None:
    """The run's worksheet, with `length` queued items. For 0.1.0's `arrays` it is made now."""
    own = record["targets"][target] if target else record["data"]
    path, key = (
        record["folder"] / own.get("folder", "") / WORKSHEET,
        hashed({"folder": str(record["folder"].resolve())}),
    )
    if path.is_file():
        check_version(sheet := read_json(path), FORMAT_VERSION, path)
        if sheet["format_version"] == 1:
            sheet = migrated_worksheet(sheet, record.get("review", {}), key)
    elif record["kind"] == "graph" and arrays is not None:
        votes, resolved = (torch.from_numpy(arrays[name]) for name in ("candidates", "resolved"))
        logits = torch.from_numpy(arrays.get("resolving_logits", arrays["logits"]))
        state = Round(ids, own["classes"], Annotations.of(votes), resolved, logits)
        sheet = worksheet(state) | {"keys": [key]}
    else:
        return None
    sheet["queue"] = sheet["queue"][:length]
    review = Review(sheet, own["classes"], target, sheet.get("noun", sheet["unit"]))
    for row in () if words else (*review.cards, *sheet["suspects"]["rows"]):
        row["description"] = None
    return review


def draw_molecules(review: Review) -> None:
    for part in ("queue", "sample", "answered") if review.noun == "molecule" else ():
        pictures = review.queued if part == "queue" else review.sampled
        rows = (row for row in review.sheet[part] if row["description"])
        pictures |= {row["item"]: uri for row in rows if (uri := molecule_uri(row["description"]))}


def draw_graphs(review: Review, run: Revisited) -> None:
    dataset, queue = run.data.dataset, review.items("queue")
    sample = review.items("sample") + review.items("answered")[:_MOST_EARLIER]
    if dataset.reader.get("kind") == "smiles" and (smiles := dataset.descriptions):
        review.noun = "molecule"
        for row in review.cards:
            row["description"] = smiles[row["item"]]
        draw_molecules(review)
    elif dataset.graphs.sizes.max() > 1:  # a table's rows have no shape
        source = run.model, replace(dataset, causal_nodes=None), run.data.graphs
        labels = [row["likeliest"][0][0] for row in review.sheet["queue"]]
        review.queued = dict(zip(queue, explained(*source, queue, labels), strict=True))
        plain = [replace(e, scores=0 * e.scores) for e in explained(*source, sample)]
        review.sampled = dict(zip(sample, plain, strict=True))


def draw_nodes(
    review: Review, dataset: NodeDataset, labels: np.ndarray, doubted: Sequence[Any]
) -> None:
    """Each node among its neighbours. In the queue, their `labels` colour them."""
    ends = dataset.edge_index.numpy()
    links = scipy.sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (len(dataset),) * 2)
    links, ids = (links + links.T).tocsr(), dataset.node_ids

    def around(node: int, first: int = -1, second: int = -1) -> Example:
        others = np.setdiff1d(links[[node]].indices, node)
        nodes = np.r_[node, np.random.default_rng(0).permutation(others)[:_MOST_NEIGHBOURS]]
        scores = 1.0 * (labels[nodes] == first) - (labels[nodes] == second)
        scores[0] = 0
        edges = np.stack(links[nodes][:, nodes].nonzero())
        example = Example.of("", scores, edges, [ids[n] for n in nodes], marked=nodes == node)
        cut = f"{len(nodes) - 1} of {len(others):,} neighbours" * (len(nodes) <= len(others))
        return replace(example, omitted=cut)

    for row in review.sheet["queue"]:
        review.queued[row["item"]] = around(row["item"], *(c for c, _ in row["likeliest"]))
        others = [b if a == row["id"] else a for a, b, _ in doubted if row["id"] in (a, b)]
        row["remark"] = f"Doubted edges lead to {some(others)}." * bool(others)
    plain = review.items("sample") + review.items("answered")[:_MOST_EARLIER]
    review.sampled = {node: around(node) for node in plain}
