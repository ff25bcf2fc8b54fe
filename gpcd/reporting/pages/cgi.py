"""The report of a run of causal_inference.py."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from gpcd.records.record import Record
from gpcd.reporting.figures.cgi import uncertainty_figure
from gpcd.reporting.figures.style import data_uri, styled
from gpcd.reporting.pages.render import Matrix, render_page
from gpcd.reporting.pages.review import Review, judged, review_content
from gpcd.reporting.tables.cgi import METHODS

_MOST_NODES = 20
_SIMPLE = (
    "original",
    "control",
    "correct_and_smooth",
    "retrained",
    "label_propagation",
    "gcn",
    "appnp",
    "jaccard",
)
Arrays = Mapping[str, np.ndarray]


def cgi_page(
    record: Record,
    arrays: Arrays | None,
    ids: Sequence[str],
    notes: list[str],
    review: Review | None = None,
    doubted: Sequence[Any] | None = None,
) -> str:
    """`arrays` are those of `nodes.npz`, and `ids` name their nodes."""
    names, content = record["data"]["classes"], dict[str, Any](matrix=None, plot=None, changes={})
    if arrays is not None and "transition" in arrays:
        content["matrix"] = Matrix.of(arrays["transition"], names, ".2f", shares=True)
        content["changes"] = {
            title: _nodes(mask, arrays, ids, names) for title, mask in _changes(arrays).items()
        }
        if arrays["test_mask"].any():
            with styled():
                content["plot"] = Markup.escape(data_uri(uncertainty_figure([arrays])))
    accuracy, curves, rivals = record["test_accuracy"], {}, {}
    ours = next(key for key in ("node_classifier", "cgi", "original") if key in accuracy)
    if record["test_nodes"]:
        rivals = {METHODS.get(k, k): accuracy[k] for k in _SIMPLE if k in accuracy and k != ours}
    if arrays is not None and record["test_nodes"]:
        truth, test = arrays["labels"], arrays["test_mask"]
        rivals["always the commonest class"] = np.bincount(truth[test]).max() / test.sum()
        who, key = (
            ("classifier", "probabilities")
            if "probabilities" in arrays
            else ("network", "original")
        )
        curves[f"The {who}, on test nodes"] = judged(arrays[key], truth, test)
    content |= review_content(record, [review] if review else [], curves) | {
        "ours": ours,
        "rivals": rivals,
    }
    return render_page("cgi.html", record, notes=notes, methods=METHODS, doubted=doubted, **content)


def _changes(arrays: Arrays) -> dict[str, np.ndarray]:
    """The test nodes that CGI fixed and broke or, without test labels, all that it changed."""
    test, before, after = (arrays[key] for key in ("test_mask", "predicted_original", "choice"))
    if not test.any():
        return {"changed": before != after}
    was_right, is_right = before == arrays["labels"], after == arrays["labels"]
    return {"fixed": test & is_right & ~was_right, "broken": test & was_right & ~is_right}


def _nodes(
    mask: np.ndarray, arrays: Arrays, ids: Sequence[str], names: Sequence[str]
) -> dict[str, Any]:
    """Their number, and those of which the original prediction was surest."""
    nodes, confidence = mask.nonzero()[0], arrays["original"].max(1)
    rows = [
        {
            "id": ids[node],
            "truth": names[arrays["labels"][node]] if arrays["labels"][node] >= 0 else "",
            "original": (names[arrays["predicted_original"][node]], confidence[node]),
            "isolated": (names[arrays["predicted_self"][node]], arrays["isolated"][node].max()),
            "choice": names[arrays["choice"][node]],
            "uncertainty": arrays["uncertainty"][node],
        }
        for node in nodes[np.argsort(-confidence[nodes], kind="stable")[:_MOST_NODES]]
    ]
    return {"total": len(nodes), "rows": rows}
