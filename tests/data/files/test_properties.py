"""Any table gives either valid graphs or a clear error."""

import csv
import io
from collections import Counter

import numpy as np
import torch
from data_files import TOY, write
from hypothesis import given, settings
from hypothesis import strategies as st

from gpcd.data import load_files
from gpcd.data.files.names import encode
from gpcd.errors import UserError

NAMES = st.sampled_from(["7", "007", "NA", "-1", "é", "a b", 'say "x"', "1e3", "1000000000000"])
TRICKY = st.sampled_from([*"\",;\t|\n\r\0\ufeff '.-#", "", "nan", "1e999", "1,5", "graph", "007"])
CELLS = st.one_of(NAMES, TRICKY, st.text(max_size=4))
COLUMNS = ["graph", "node", "source", "target", "weight", "label", "candidates", "annotator"]
COLUMNS += ["split", "truth", "smiles", "size", ""]


def as_csv(rows, delimiter=","):
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows(rows)
    return output.getvalue()


def assert_valid_or_refused(path):
    try:
        data = load_files(path)
    except UserError as error:
        assert str(path if path.is_dir() else path.parent) in str(error)
        return
    graphs = data.graphs
    source, target = graphs.edge_index()
    assert torch.equal(graphs.graph_of_node[source], graphs.graph_of_node[target])
    assert graphs.x.isfinite().all() and graphs.sizes.min() > 0
    assert graphs.weight is None or (graphs.weight.isfinite() & (graphs.weight >= 0)).all()
    assert len(set(data.ids)) == len(data) and all(data.ids) and all(data.class_names)


@settings(max_examples=100)
@given(st.sampled_from(list(TOY)), st.integers(0, 120), st.integers(0, 6), CELLS | st.binary())
def test_a_damaged_folder(tmp_path_factory, name, start, length, patch):
    text, patch = TOY[name].encode(), patch.encode() if isinstance(patch, str) else patch
    start %= len(text)
    damaged = text[:start] + patch + text[start + length :]
    assert_valid_or_refused(write(tmp_path_factory.mktemp("any"), TOY | {name: damaged}))


@settings(max_examples=100)
@given(
    st.sampled_from([*TOY, "single.csv"]),
    st.lists(st.sampled_from(COLUMNS), max_size=2),
    st.lists(st.lists(CELLS | st.just("C"), max_size=4), max_size=4),
)
def test_any_table(tmp_path_factory, name, more, rows):
    header = TOY.get(name, "smiles").partition("\n")[0].split(",")[:3]
    folder = write(tmp_path_factory.mktemp("any"), TOY | {name: as_csv([header + more, *rows])})
    assert_valid_or_refused(folder if name in TOY else folder / name)


@given(
    st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.data(),
)
def test_every_edge_and_vote_arrives(tmp_path_factory, edges, delimiter, encoding, data):
    ids = st.sampled_from([graph for graph, _, _ in edges])
    votes = [(edges[0][0], "p"), (edges[0][0], "q"), *data.draw(st.lists(st.tuples(ids, NAMES)))]
    tables = {
        "edges.csv": [("graph", "source", "target"), *edges],
        "labels.csv": [("graph", "label"), *votes],
    }
    files = {name: as_csv(rows, delimiter).encode(encoding) for name, rows in tables.items()}
    read = load_files(write(tmp_path_factory.mktemp("any"), files), directed=True)
    graph, name = [read.ids[g] for g in read.graphs.graph_of_node], read.node_names
    found = [(graph[u], name[u], name[v]) for u, v in read.graphs.edge_index().T.tolist()]
    assert sorted(found) == sorted(set(edges))
    assert Counter(votes) == {
        (read.ids[g], read.class_names[c]): read.candidates[g, c].item()
        for g, c in read.candidates.nonzero().tolist()
    }


@given(st.lists(st.text("ab", max_size=3).map(lambda end: "x" * 7 * len(end) + end) | NAMES))
def test_names_are_coded_exactly(cells):
    coded = encode(np.array(cells, np.dtypes.StringDType()))
    assert [coded.at(row) for row in range(len(cells))] == cells
    assert sorted(coded.values) == sorted(set(cells) - {""})
