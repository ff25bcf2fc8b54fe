import csv
import io
import random
import unicodedata

import pandas as pd
import pytest
from data_files import TOY, content, edge_list, write, zipped

from gpcd.data import load_files, load_node_files, read_new_graphs
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.errors import UserError
from gpcd.system import limits

BARE = {"edges.csv": "graph,source,target\n1,a,b\n2,a,b\n", "labels.csv": "graph,label\n1,x\n2,y\n"}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load_files(write(tmp_path_factory.mktemp("clean"), TOY))


@pytest.fixture
def load(tmp_path):
    def load(base, **changes):
        files = {f"{n}.csv": changes.pop(n) for n in [name[:-4] for name in TOY] if n in changes}
        return load_files(write(tmp_path, base | files), **changes)

    return load


def test_the_clean_folder(clean):
    assert clean.ids == ["007", "7", "lone"]
    assert clean.node_names == ["a", "b", "c", "x", "y", "1000000000000"]
    assert clean.class_names == ["+1", "NB", "Nine", "négatif"]
    assert clean.candidates.tolist() == [[1, 2, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert clean.y.tolist() == [UNKNOWN, 2, UNKNOWN]
    assert clean.splits.tolist() == [TRAIN, TEST, UNKNOWN]
    assert edge_list(clean.graphs) == [(0, 1), (1, 0), (1, 2), (2, 1), (3, 4), (4, 3)]
    assert clean.graphs.weight.tolist() == [0.5, 0.5, 2, 2, 1.25, 1.25]
    assert clean.graphs.x[[0, 1, 3, 5]].tolist() == [
        [0, 1, 0, 1.5],
        [1, 0, 0, -2],
        [0, 0, 1, 3],
        [0, 0, 0, 5],
    ]
    assert clean.source["notes"] == []
    assert clean.votes.annotators == ["ann", "bo", "cy"]
    assert clean.votes.item.tolist() == [0, 0, 0, 1, 1]
    assert clean.votes.annotator.tolist() == [0, 1, 2, 0, 1]
    assert clean.votes.label.tolist() == [1, 1, 0, 3, 2]


def rewritten(text, change=lambda rows: rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
    return output.getvalue()


def framed(text, method, **options):
    frame, output = pd.read_csv(io.StringIO(text), dtype=str, na_filter=False), io.BytesIO()
    numbers = frame.columns.intersection(["size", "weight"])
    getattr(frame.astype(dict.fromkeys(numbers, float)), method)(output, **options)
    return output.getvalue()


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "utf-16, little end first": lambda text: text.encode("utf-16-le"),
    "windows-1252 with a title": lambda text: ("ÉTÉ À ÇA\n" + text).encode("cp1252"),
    "utf-8 with a title": lambda text: "😀 Опрос ÉTÉ\n" + text,
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "crlf": lambda text: text.replace("\n", "\r\n") + "\x1a",
    "cr": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "spaces": lambda text: text.replace(",", " , "),
    "header case": lambda text: rewritten(
        text, lambda r: [[f" {c.upper()} " for c in r[0]], *r[1:]]
    ),
    "other names": lambda text: text.replace("graph,", "Graph ID,").replace("source", "from"),
    "title": lambda text: '"My" graphs; v2\nGraph,\n\n' + text,
    "empty rows and columns": lambda text: text.replace("\n", ",,\n,,,\n\n"),
    "quoted": lambda text: rewritten(text, quoting=csv.QUOTE_ALL),
    "reversed rows": lambda text: rewritten(text, lambda rows: [rows[0], *rows[:0:-1]]),
    "reversed columns": lambda text: rewritten(text, lambda rows: [row[::-1] for row in rows]),
    "repeated header": lambda text: text + text.partition("\n")[0],
    "pandas index": lambda text: framed(text, "to_csv"),
    "xlsx": lambda text: framed(text, "to_excel", index=False, startrow=2, startcol=1),
    "parquet": lambda text: framed(text, "to_parquet", index=True),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, clean, form):
    if library := {"xlsx": "openpyxl", "parquet": "pyarrow"}.get(form):
        pytest.importorskip(library)
    suffix = form if library else "CSV"
    files = {name[:-3] + suffix: SAVED[form](text) for name, text in TOY.items()}
    assert content(load_files(write(tmp_path, files))) == content(clean)


def test_a_zip_archive_or_the_edges_file(tmp_path, clean):
    write(tmp_path, {**TOY, "all.zip": zipped({**TOY, "__MACOSX/._edges.csv": "\0"}, "mine/")})
    for name in ("all.zip", "edges.csv"):
        assert content(load_files(tmp_path / name)) == content(clean)


@pytest.mark.parametrize(
    "labels",
    [
        "graph,candidates\n007,NB| NB |+1\n7,négatif|Nine\nlone,\n",
        "graph,Ann,Bo,Cy,Di,comment\n007,NB,NB,+1,,hard\n7,négatif,Nine\nlone,,,,\n",
        "graph,label\n7,Nine\n007,NB|+1\n7,négatif\n007,NB\n",
        "graph,Ann,Bo,Cy\n007,NB,NB,+1\n7,négatif,Nine,\n",
        TOY["labels.csv"] + "7,Nine,bo\nlone,,ann\n",
    ],
)
def test_the_layouts_of_labels(load, clean, labels):
    assert content(load(TOY, labels=labels)) == content(clean)


def test_whole_classes_that_pandas_wrote_as_floats(load):
    data = load(BARE, labels="graph,ann,bo\n1,1,1.0\n2,2,\n")
    assert data.class_names == ["1", "2"] and data.candidates.tolist() == [[2, 0], [0, 1]]
    assert "'1.0' as '1'" in data.source["notes"][-1]


def test_our_own_guarded_formulas_read_back(load):
    data = load(BARE, labels="graph,label\n1,=x\n2,'y\n", truth="graph,label\n1,'=x\n")
    assert data.class_names == ["'y", "=x"] and data.y[0] == 1


def test_listed_classes_fix_the_order_and_catch_typos(load):
    assert load(BARE, classes=["z", "y", "x"]).candidates.tolist() == [[0, 0, 1], [0, 1, 0]]
    with pytest.raises(UserError, match=r"labels\.csv, row 3: 'y' is not in dataset\.classes"):
        load(BARE, classes=["x", "z"])


def test_without_a_table_of_nodes(load):
    data = load(BARE, edges="graph,source,target\n1,1000000000000,9\n1,9,9\n2,only,\n")
    assert data.graphs.x.shape == (3, 0) and data.node_names == ["9", "1000000000000", "only"]
    assert edge_list(data.graphs) == [(0, 0), (0, 1), (1, 0)]


def test_repeated_and_directed_edges(load):
    edges = "graph,source,target,weight\n1,a,b,1\n1,b,a,2\n2,a,a,4\n2,a,a,4\n"
    with pytest.raises(UserError, match="row 3: row 2 gives this edge another weight"):
        load(BARE, edges=edges)
    assert load(BARE, edges=edges, repeated_edges="sum").graphs.weight.tolist() == [3, 3, 8]
    data = load(BARE, edges=edges, directed=True)
    assert data.graphs.edge_index().tolist() == [[1, 0, 2], [0, 1, 2]]
    assert data.graphs.weight.tolist() == [2, 1, 4]
    assert "1 repeated edge" in data.source["notes"][0]


def nodes(*cells, separator=","):
    rows = [("graph", "node", "v"), *zip("1122", "abab", cells, strict=True)]
    return rewritten("", lambda _: rows, delimiter=separator)


@pytest.mark.parametrize(
    "cells, separator, decimal, expected",
    [
        (["1,250", "2", "3", "4"], ";", "auto", 1.25),
        (["1.250", "2", "3", "4"], ";", "auto", 1.25),
        (["1.250", "2,5", "3", "4"], ";", "auto", 1250),
        (["1,250", "2.5", "3", "4"], ",", "auto", 1250),
        (["1,250", "2,5", "3", "4"], "\t", "auto", 1.25),
        (["−1\u202f250,5", "2", "3", "4"], ";", "auto", -1250.5),
        (["1,250", "2", "3", "4"], ",", "point", 1250),
        (["1.250", "2", "3", "4"], ",", "comma", 1250),
    ],
)
def test_numbers(load, cells, separator, decimal, expected):
    data = load(BARE, nodes=nodes(*cells, separator=separator), decimal=decimal)
    assert data.graphs.x[0].tolist() == [expected]


def test_columns_can_be_called_categories_or_left_out(load):
    assert load(BARE, nodes=nodes("1", "2", "X", "1"), categorical=["V"]).graphs.x.shape == (4, 3)
    assert load(BARE, nodes=nodes("1", "2", "X", "1"), ignore=["v"]).graphs.x.shape == (4, 0)
    with pytest.raises(UserError, match=r"dataset\.ignore names 'w'"):
        load(BARE, nodes=nodes(*"1234"), ignore=["w"])


def test_what_is_skipped_is_told(load):
    data = load(BARE, edges="Title\ngraph,source,target,comment\n1,a,b,x\n2,a,,y\n")
    assert [note.removeprefix("edges.csv: ") for note in data.source["notes"]] == [
        "skipped 1 row(s) above the header.",
        "these columns are not used: 'comment'.",
        "1 row(s) have no target, and give a node but no edge.",
    ]


def test_likely_slips_are_told(load):
    files = {"edges": "graph,source,target", "splits": "graph,split\n1,"}
    assert load(BARE, nodes=nodes("red", "Red.", "b", "b"), **files).source["notes"] == [
        "edges.csv: there is no edge at all.",
        "splits.csv: no row has a split.",
    ]


@pytest.mark.parametrize(
    "name, text, fault",
    [
        ("edges", "T\n\ngraph,source,target\n\n1,a,z", ", row 5: node 'z' of graph '1' is not"),
        ("edges", "graph,source,target\n3,a,b", ", row 2: graph '3' is not in nodes"),
        ("edges", "graph,source,target\n1,,b", ", row 2: source is empty"),
        ("edges", "graph,source,target,weight\n1,a,b,1,5", ", row 2: it has 5 cells"),
        ("edges", "graph,source,target,weight\n1,a,b,-1", ", row 2: the weight is negative"),
        ("edges", "graph,source,target,weight\n1,a,b,1\n2,a,b,", ", row 3: weight is empty"),
        ("edges", 'graph,source,target\n1,a,b\n1,"a,b\n2,a,b', ", row 3: .*quotation marks"),
        ("edges", "graph,source,target,Target\n1,a,b,b", " has two columns named 'target'"),
        ("edges", "graph,source,target,\n1,a,b,3", ", row 2: column 4 holds '3' but has no name"),
        ("edges", "1,a,b", " needs a header with graph, source, target.*starts with '1'"),
        ("edges", "", " needs a header.*It is empty"),
        ("edges", b"graph,source,target\n1,\x81,b", " is not text"),
        ("edges", b"graph,source,target\n1,a\0,b", ", row 2: it holds a NUL"),
        ("edges", b"\xd0\xcf\x11\xe0", " is an old or encrypted Excel"),
        ("edges", b"PK\x03\x04 cut", " as a folder or a zip"),
        ("nodes", nodes(*"1234") + "1,a,5", ", row 6: node 'a' is already in row 2"),
        ("nodes", nodes("1", "inf", "3", "4"), ", row 3: v is 'inf', not a finite"),
        ("nodes", nodes("1", "NA", "#N/A", "null"), ", row 3: v is 'NA', not a finite"),
        ("nodes", nodes("1", "1e39", "3", "4"), ", row 3: v is '1e39', not a finite"),
        ("nodes", nodes("1", "", "3", "4"), ", row 3: v is empty"),
        ("nodes", nodes("1", "2o", "3", "4"), r", row 3: .*dataset\.categorical=\[v\]"),
        ("nodes", nodes("1%", "2%", "3%", "4%"), ", row 2: v is '1%'"),
        ("nodes", nodes("1", "1,250", "3", "4"), ", row 3: .*may mean 1250 or 1.25"),
        ("labels", "graph,label\n1,x\n02,y", ", row 3: there is no graph '02'.*mean '2'"),
        ("labels", 'graph,candidates\n1,"x, y"\n2,y\n2,x', ", row 2: .*several classes"),
        ("labels", "graph,label,candidates\n1,x,x|y", " has both a label and a candidates"),
        ("labels", "graph,annotator,p,q\n1,ann,x,y", ": it needs a label column"),
        ("labels", "graph,rater,expert\n1,x,x\n2,x,y", ": its column 'rater' holds classes"),
        ("truth", "graph,label\n1,x\n1,y", ", row 3: graph '1' has another label in row 2"),
        ("truth", "graph,label\n1,x|y", ", row 2: .*A true label is one class"),
        ("splits", "graph,split\n1,Train\n2,holdout", ", row 3: 'holdout' is no split"),
    ],
)
def test_faults_name_the_file_and_the_row(load, name, text, fault):
    with pytest.raises(UserError, match=rf"{name}\.csv{fault}"):
        load(BARE | {"nodes.csv": nodes(*"1234")}, **{name: text})


@pytest.mark.parametrize(
    "files, fault",
    [
        ({"labels.csv": None}, "There are no labels"),
        ({"edges.csv": None}, "holds no edges.csv"),
        ({"edges.tsv": ""}, "Both .* Keep only"),
        ({"labels.csv": "graph,label\n1,x"}, "at least two"),
    ],
)
def test_faults_of_the_folder(load, files, fault):
    with pytest.raises(UserError, match=fault):
        load(BARE | files)


def test_limits(load, monkeypatch):
    many = "".join(f"1,{index}\n" for index in range(limits.MAX_CLASSES + 1))
    with pytest.raises(UserError, match=r"labels\.csv names more classes than the limit"):
        load(BARE, labels="graph,label\n" + many)
    names = "".join(f"1,{index},name{index}\n" for index in range(limits.MAX_FEATURES + 1))
    with pytest.raises(UserError, match=r"(?s)20,001 features.*dataset\.ignore=\[name\]"):
        load(BARE, edges="graph,source,target", nodes="graph,node,name\n" + names, use=["name"])
    monkeypatch.setattr(limits, "MAX_CELLS", 15)
    with pytest.raises(UserError, match="4 nodes × 4 features"):
        load(BARE, nodes=nodes(*"pqrs"))


def test_rows_are_counted_through_a_long_file(load):
    rows = [f"{random.Random(i).choice('12')},node-number-{i},b\n\n" for i in range(15_000)]
    with pytest.raises(UserError, match="row 30002: graph is empty"):
        load(BARE, edges="graph,source,target\n" + "".join(rows) + ",a,b")


def test_a_workbooks_sheets_and_number_formats(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("votes")
    for row in (["graph", "label"], [7, 1], [7, 2.0]):
        sheet.append(row)
    sheet["A2"].number_format = "000"
    book.save(write(tmp_path, {"edges.csv": TOY["edges.csv"]}) / "labels.xlsx")
    data = load_files(tmp_path)
    assert data.class_names == ["1", "2"] and data.candidates.tolist() == [[1, 0], [0, 1]]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(UserError, match="a table on each of the sheets"):
        load_files(tmp_path)


def test_new_graphs_get_the_training_features(tmp_path, clean):
    files = {
        "edges.csv": "graph,source,target,weight\nnew,p,q,1",
        "nodes.csv": "graph,node,Colour,extra,size\nnew,p,blue,1,7\nnew,q,red,1,8",
        "labels.csv": "not even a table",
    }
    with pytest.warns(UserWarning) as told:
        new = read_new_graphs(write(tmp_path, files), clean.reader)
    assert new.ids == ["new"] and new.graphs.x.tolist() == [[0, 0, 0, 7], [0, 1, 0, 8]]
    assert "'extra'" in str(told[0].message) and "'blue'" in str(told[1].message)
    with pytest.raises(UserError, match="lacks 'size'"):
        read_new_graphs(
            write(tmp_path, {"nodes.csv": "graph,node,colour\nnew,p,\nnew,q,"}), clean.reader
        )
    (tmp_path / "nodes.csv").unlink()
    with pytest.raises(UserError, match=r"nodes\.csv the columns .*'colour', 'size'"):
        read_new_graphs(tmp_path, clean.reader)


def test_new_graphs_for_nameless_features(tmp_path):
    write(tmp_path, {"edges.csv": "graph,source,target", "nodes.csv": "graph,node,z,a\ng,n,1,2"})
    with pytest.warns(UserWarning, match="no edge at all"):
        new = read_new_graphs(tmp_path, {"kind": "numeric", "width": 2})
    assert new.graphs.x.tolist() == [[1, 2]]
    with pytest.raises(UserError, match=r"2 feature columns .* takes 17 numbers"):
        read_new_graphs(tmp_path, {"kind": "numeric", "width": 17})
    with pytest.raises(UserError, match="takes a table with a smiles column"):
        read_new_graphs(tmp_path, {"kind": "smiles"})
    with pytest.raises(UserError, match="does not say how to read"):
        read_new_graphs(tmp_path, {})


NODE_TASK = {
    "edges.csv": "source;target;weight\n10;9;0,5\n",
    "nodes.csv": "node,age,job\n10,30,cook\n9,40,vet\n007,50,vet\n",
    "labels.csv": "node,label,split\n9,NB,train\n10,-1,dev\n007,,test\n",
}


def test_a_graph_for_node_classification(tmp_path):
    data = load_node_files(write(tmp_path, NODE_TASK))
    assert data.ids == ["9", "10", "007"] and data.class_names == ["-1", "NB"]
    assert data.x.tolist() == [[40, 0, 1], [30, 1, 0], [50, 0, 1]]
    assert data.edge_index.tolist() == [[1, 0], [0, 1]] and data.edge_weight.tolist() == [0.5, 0.5]
    assert data.y.tolist() == [1, 0, UNKNOWN] and data.splits.tolist() == [TRAIN, VAL, TEST]


@pytest.mark.parametrize(
    "files, fault",
    [
        ({"edges.csv": "source,target\n9,7"}, r"edges\.csv, row 2: node '7' is not"),
        ({"labels.csv": "node,label\n7,a"}, r"labels\.csv, row 2: there is no node '7'"),
        ({"labels.csv": None}, r"Add a labels\.csv"),
    ],
)
def test_faults_in_node_classification(tmp_path, files, fault):
    with pytest.raises(UserError, match=fault):
        load_node_files(write(tmp_path, NODE_TASK | files))
