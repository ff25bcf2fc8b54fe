"""Any table gives either valid graphs or a clear error."""

import csv
import io
import json
import random
from collections import Counter

import numpy as np
import pytest
import torch
from data_files import TOY, write
from fuzz_readers import attempt
from hypothesis import given, settings, strategies as st

from gpcd.data import load_files
from gpcd.data.files.names import encode
from gpcd.errors import UserError

NAMES = st.sampled_from(["7", "007", "NA", "+1", "é", "a b", 'say "x"', "1e3", "1000000000000"])
DISTINCT = NAMES.filter(lambda name: name not in ("007", "NA"))  # no other 7, and no blank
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


def test_damaged_inputs_of_every_kind(tmp_path):
    for module in ("rdkit", "openpyxl", "pyarrow"):
        pytest.importorskip(module)
    read = [attempt(seed, tmp_path / str(seed)) for seed in range(200)]
    assert 40 < sum(read) < 160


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
    st.lists(st.tuples(NAMES, DISTINCT, DISTINCT), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.data(),
)
def test_every_edge_and_vote_arrives(tmp_path_factory, edges, delimiter, encoding, data):
    ids = st.sampled_from([graph for graph, _, _ in edges])
    votes = [(edges[0][0], "p"), (edges[0][0], "q"), *data.draw(st.lists(st.tuples(ids, DISTINCT)))]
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


CLASSES, PEOPLE = ["-1.5", "Cat", "dog fish", "é"], ["Ann", "Bo", "w 3"]


def random_votes(rng, ids):
    """Each (graph, annotator)'s classes. The first graph has all of them from everyone."""
    answers = {(g, a): rng.sample(CLASSES, rng.choice([0, 1, 1, 2])) for g in ids for a in PEOPLE}
    return answers | {(ids[0], person): CLASSES for person in PEOPLE}


def label_rows(layout, ids, answers):
    cast = [(g, a, c) for (g, a), names in answers.items() for c in names]
    filled = [(g, a, names) for (g, a), names in answers.items() if names]
    counts = Counter((g, c) for g, _, c in cast)
    return {
        "long": [("graph", "annotator", "label"), *cast],
        "crowd-kit": [("task", "worker", "label"), *cast],
        "wide": [
            ("graph", *PEOPLE),
            *((g, *("|".join(answers[g, a]) for a in PEOPLE)) for g in ids),
        ],
        "sets": [("graph", "candidates"), *((g, "|".join(n)) for g, _, n in filled)],
        "doccano": [("id", "label", "Comments"), *((g, "#".join(n), "") for g, _, n in filled)],
        "matrix": [("graph", *CLASSES), *((g, *(counts[g, c] for c in CLASSES)) for g in ids)],
        "turk": [
            ("HITId", "WorkerId", "Input.graph", "Answer.kind"),
            *((f"h{g}", a, g, "|".join(n)) for g, a, n in filled),
        ],
        "studio": [
            ("annotation_id", "annotator", "graph", "id", "kind"),
            *((i, a, g, i, json.dumps({"choices": n})) for i, (g, a, n) in enumerate(filled)),
        ],
    }[layout]


def saved(rng, tables):
    files = {}
    for stem, (header, *rows) in tables.items():
        rows = rng.sample(rows, len(rows))
        if rng.random() < 0.2:
            files[f"{stem}.json"] = json.dumps(
                [dict(zip(header, row, strict=True)) for row in rows]
            )
        else:
            text = as_csv([header, *rows], rng.choice(",;\t"))
            files[f"{stem}.csv"] = text.encode(rng.choice(["utf-8-sig", "utf-16", "cp1252"]))
    return files


def graph_files(rng, form, ids):
    """The files, and each graph's node values and edges (source's value, target's, own)."""
    values = {g: [v / 4 for v in rng.sample(range(99), rng.randint(2, 4))] for g in ids}
    values = {g: own[:1] for g, own in values.items()} if form == "rows" else values
    edges = [(g, u, u + 1, rng.randint(1, 9)) for g in ids for u in range(len(values[g]) - 1)]
    nodes = [(g, n, v) for g in ids for n, v in enumerate(values[g])]
    if form == "tu":
        number = {(g, n): line for line, (g, n, _) in enumerate(nodes, 1)}
        lines = {
            "A": [f"{number[g, u]}, {number[g, v]}" for g, u, v, _ in edges],
            "edge_attributes": [own for *_, own in edges],
            "graph_indicator": [g for g, _, _ in nodes],
            "node_attributes": [value for *_, value in nodes],
        }
        files = {f"T_{part}.txt": "\n".join(map(str, rows)) for part, rows in lines.items()}
    elif form == "rows":
        files = saved(rng, {"graphs": [("graph", "v"), *((g, v) for g, _, v in nodes)]})
    else:
        g, n, s, t = ("graph", "node", "source", "target")
        if form == "dgl":
            g, n, s, t = ("graph_id", "node_id", "src_id", "dst_id")
        files = saved(rng, {"edges": [(g, s, t, "e"), *edges], "nodes": [(g, n, "v"), *nodes]})
    pairs = [(g, values[g][u], values[g][v], own) for g, u, v, own in edges]
    return files, [(g, v) for g, _, v in nodes], pairs


@pytest.mark.parametrize("form", ["tables", "dgl", "tu", "rows"])
@pytest.mark.parametrize(
    "layout", ["long", "crowd-kit", "wide", "sets", "doccano", "matrix", "turk", "studio"]
)
def test_random_data_sets_come_back_from_every_layout(tmp_path, form, layout):
    for seed in range(3):
        rng = random.Random(f"{form} {layout} {seed}")
        ids = [str(number) for number in range(1, rng.randint(3, 12))]
        (files, nodes, edges), answers = graph_files(rng, form, ids), random_votes(rng, ids)
        files |= saved(rng, {"labels": label_rows(layout, ids, answers)})
        options = {"edge_features": ["e"]} if form in ("tables", "dgl") else {}
        options |= {"layout": "classes"} if layout == "matrix" else {}
        data = load_files(write(tmp_path / str(seed), files), directed=True, **options)

        graph, x = [data.ids[g] for g in data.graphs.graph_of_node], data.graphs.x[:, 0].tolist()
        assert list(zip(graph, x, strict=True)) == nodes
        own = [] if form == "rows" else data.graphs.edge_attr[:, 0].tolist()
        ends = zip(*data.graphs.edge_index().tolist(), own, strict=True)
        assert [(graph[u], x[u], x[v], value) for u, v, value in ends] == edges
        cast = [(g, a, c) for (g, a), names in answers.items() for c in names]
        counts = Counter((g, c) for g, _, c in cast)
        assert data.class_names == CLASSES
        assert data.candidates.tolist() == [[counts[g, c] for c in CLASSES] for g in ids]
        if layout not in ("sets", "doccano", "matrix"):
            votes = zip(data.votes.item, data.votes.annotator, data.votes.label, strict=True)
            assert sorted((ids[g], PEOPLE[a], CLASSES[c]) for g, a, c in votes) == sorted(cast)
