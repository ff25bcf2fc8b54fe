"""A class must look like one, and advice is offered only if it works."""

import json
import re

import networkx as nx
import pytest
from data_files import write, zipped

from gpcd.data import load_files, load_node_files
from gpcd.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N, PETS = 30, ["cat", "dog", "eel"]
ROWS = "graph,size\n" + "".join(f"{i},{i * 7 % 11}.5\n" for i in range(N))
RING = "".join(f"{i} {(i + 1) % N}\n" for i in range(N))
NODE_LABELS = "node,label\n" + "".join(f"{i},{PETS[i % 3]}\n" for i in range(N))


def labels(header, row):
    return header + "\n" + "".join(f"{i},{row(i)}\n" for i in range(N))


def cells(*values):
    quoted = ['"' + value.replace('"', '""') + '"' for value in values]
    return labels("graph,label", lambda i: quoted[i % len(values)])


@pytest.fixture
def load(tmp_path):
    def load(files, **options):
        files = {"labels.csv": files} if isinstance(files, str) else files
        return load_files(write(tmp_path, {"graphs.csv": ROWS} | files), **options)

    return load


@pytest.mark.parametrize(
    ("values", "classes", "first"),
    [
        (["[0, 1, 0]", "[1, 0, 0]", "[0, 0, 1]"], ["0", "1", "2"], [0, 1, 0]),
        (["[0. 1.]", "[1. 0.]"], ["0", "1"], [0, 1]),
        (["cat\r\ndog", "eel", "cat"], PETS, [1, 1, 0]),
        (['{"cat": 2, "dog": 0, "eel": 1}', '{"dog": 3}'], PETS, [2, 0, 1]),
        (['{"cat": true, "dog": false}', "('dog', 'eel')"], PETS, [1, 0, 0]),
        (['[{"rating": 2}]', '[{"rating": 1}]'], ["1", "2"], [0, 1]),
        (["-1", "+1"], ["-1", "+1"], [1, 0]),
        (["-2", "-1", "0"], ["-2", "-1", "0"], [1, 0, 0]),
        (["1.5", "0.5", "1"], ["0.5", "1", "1.5"], [0, 0, 1]),
        (["pain (chronic)", "[other]"], ["[other]", "pain (chronic)"], [0, 1]),
    ],
)
def test_cells_that_are_read(load, values, classes, first):
    data = load(cells(*values))
    assert data.class_names == classes and data.candidates[0].tolist() == first


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        (["0", "1", "-1"], "'-1' may be a class"),
        (["1", "2", "-999"], "'-999' may be a class"),
        (["cat", "dog", "Unlabeled"], "'Unlabeled' may be a class"),
        (["1", "2", "pending"], "'pending' may be a class"),
        (["[0.2, 0.8]", "[0.9, 0.1]"], "a share or a score"),
        (["0.33", "0.67", "1"], "a share or a score"),
        (['{"cat": 0.2, "dog": 0.8}', '{"cat": 1.0}'], "a list or a record"),
        (['[{"start": 1, "end": 4}, {"start": 5}]', "cat"], "a list or a record"),
        (["cat (3)", "cat (2)", "dog (3)"], "a share or a count"),
        (["cat: 70%", "cat: 20%"], "a share or a count"),
        (["[2, 0, 0]", "[1, 1, 0]"], "layout=classes.*layout=annotators"),
    ],
)
def test_cells_that_stop_the_run(load, values, fault):
    with pytest.raises(UserError, match=fault):
        load(cells(*values))


def test_the_remedies_give_the_right_classes(load):
    for options in ({"missing": ["-1"]}, {"classes": ["0", "1"]}):
        data = load(cells("0", "1", "-1"), **options)
        assert data.class_names == ["0", "1"] and data.candidates.sum() == 20
    counted = load(cells("[2, 0, 0]", "[1, 1, 0]"), layout="classes", classes=PETS)
    assert counted.candidates[:2].tolist() == [[2, 0, 0], [1, 1, 0]]
    listed = load(cells("cat", "dog", "a bird"), classes=PETS, invalid="skip")
    assert len(listed.source["reading"]["skipped"]) == 10 and len(listed) == N


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        (labels("graph,cat,dog", lambda i: f"{i % 4},{4 - i % 4 + i % 2}"), "layout=classes"),
        (labels("graph,a,b,gold", lambda i: ",".join([PETS[i % 3]] * 3)), "columns.truth=gold"),
        (
            labels("Input.graph,WorkerId,Answer.a,Answer.b", lambda i: f"w,{i % 2},{i // 2 % 2}"),
            "targets=all",
        ),
        (
            labels("graph,annotation_id,label,mood", lambda i: f"{i},{i % 2},{PETS[i % 3]}"),
            "columns.label=mood",
        ),
        (labels("id,annotation_id,mood", lambda i: f"{i},{PETS[i % 3]}"), "columns.graph=id"),
    ],
    ids=["counts", "gold", "two questions", "a task's own label", "a tool's own ids"],
)
def test_columns_in_doubt_stop_the_run_and_every_offered_override_works(load, table, remedy):
    with pytest.raises(UserError, match=remedy) as caught:
        load(table)
    for key, value in re.findall(r"dataset\.([\w.]+)=([\w.]*\w)", str(caught.value)):
        group, _, role = key.partition(".")
        assert len(load(table, **{group: {role: value} if role else value})) == N


def test_advice_that_fails_is_not_offered(tmp_path):
    table = ",post,label\n" + "".join(f"{i},seen on day {i},{PETS[i % 3]}\n" for i in range(N))
    pytest.importorskip("rdkit")
    with pytest.raises(UserError, match=r"columns\.text=post") as caught:
        load_files(write(tmp_path, {"t.csv": table}) / "t.csv")
    assert "columns.smiles" not in str(caught.value)


@pytest.mark.parametrize("row", ["C{0}C{0},{1}", "0.{0},1.{0},{1}"])
def test_a_first_row_of_data_is_no_header(tmp_path, row):
    table = "".join(row.format(i, PETS[i % 3]) + "\n" for i in range(N))
    with pytest.raises(UserError, match="looks like a row of data"):
        load_files(write(tmp_path, {"t.csv": table}) / "t.csv", columns={"label": "cat"})


def records(make):
    return {"labels.jsonl": "".join(json.dumps(make(i)) + "\n" for i in range(N))}


def test_prodigy(load):
    def binary(i):
        answer = ("accept", "reject", "ignore")[i % 3]
        return {"meta": {"id": i}, "label": "SPAM", "answer": answer, "_annotator_id": "ann"}

    data = load(records(binary))
    assert data.class_names == ["SPAM", "not SPAM"] and data.votes.annotators == ["ann"]
    assert data.candidates[:3].tolist() == [[1, 0], [0, 1], [0, 0]]
    data = load(records(lambda i: binary(i) | {"accept": PETS[: 1 + i % 2], "options": [{}]}))
    assert data.candidates[:4].tolist() == [[1, 0], [0, 0], [0, 0], [1, 1]]


def test_lists_of_annotators_and_their_labels(load):
    data = load(records(lambda i: {"id": i, "label": ["cat", "dog"], "annotator": ["bo", "ann"]}))
    assert data.votes.annotators == ["ann", "bo"] and data.votes.label[:2].tolist() == [1, 0]


def test_mechanical_turks_json_and_rejections(load):
    def row(i):
        answer = json.dumps([{"pet": {"label": PETS[i % 3]}}]).replace('"', '""')
        return f'w,A{i},"{answer}",{"careless" * (i == 1)}'

    data = load(labels("Input.graph,WorkerId,AssignmentId,Answer.taskAnswers,Reject", row))
    assert data.candidates[:3].tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 1]]


def test_doccanos_idle_member_and_shared_project(load):
    votes = records(lambda i: {"graph": i, "label": [PETS[i % 3]]})["labels.jsonl"]
    assert load({"labels.zip": zipped({"ann.jsonl": votes, "bo.jsonl": ""})}).votes.annotators == [
        "ann"
    ]
    assert load({"labels.zip": zipped({"all.jsonl": votes})}).votes is None


def test_answers_come_as_a_labelling_tool_exports_them(load):
    result = [{"from_name": "k", "value": {"choices": ["eel"]}}, {"type": "relation"}]
    task = {"id": 77, "data": {"graph": 4, "label": ""}, "annotations": [{"result": result}]}
    data = load({"labels.csv": cells(*PETS), "reviewed.json": json.dumps([task])})
    assert data.reviewed.tolist() == [-1] * 4 + [2] + [-1] * 25
    export = "annotation_id,annotator,choice,graph,id,label,likeliest\n1,1,dog,3,77,,cat\n"
    assert load({"reviewed.csv": export}).reviewed[3] == 1


def test_a_later_vote_can_replace_an_earlier_one(load):
    table = labels("graph,annotator,label", lambda i: f"ann,{PETS[i % 3]}") + "0,ann,eel\n"
    assert load(table).candidates[0].tolist() == [1, 0, 1]
    assert load(table, repeated_votes="last").candidates[0].tolist() == [0, 0, 1]


def test_a_row_of_totals_is_no_item(load):
    total = sum(i * 7 % 11 + 0.5 for i in range(N))
    assert len(load({"labels.csv": cells(*PETS), "graphs.csv": f"{ROWS}Total,{total}\n"})) == N
    assert len(load({"graphs.csv": f"{ROWS}Total,3.5\n"})) == N + 1


@pytest.mark.parametrize("name", ["g.graphml", "g.gml", "g.edgelist", "edges.txt", "header"])
def test_one_graph_in_other_formats(tmp_path, name):
    graph = nx.cycle_graph(N)
    if name.endswith("ml"):
        nx.set_node_attributes(graph, {i: PETS[i % 3] for i in graph}, "class")
        (nx.write_gml if name == "g.gml" else nx.write_graphml)(graph, path := tmp_path / name)
    else:
        text = {"edges.txt": f"# a ring\n{RING}", "header": f"source target\n{RING}"}.get(name)
        file = {name.replace("header", "edges.txt"): text or "\n".join(nx.generate_edgelist(graph))}
        path = write(tmp_path, file | {"labels.csv": NODE_LABELS})
    data = load_node_files(path)
    assert data.y.tolist() == [i % 3 for i in range(N)] and data.x.shape == (N, 1)
    assert {*map(tuple, data.edge_index.T.tolist())} == {*graph.to_directed().edges}


def test_an_unusable_node_is_one_fault(tmp_path):
    nodes = ROWS.replace("graph", "node").replace("\n5,2.5", "\n5,")
    files = {"nodes.csv": nodes, "edges.txt": RING, "labels.csv": NODE_LABELS}
    with pytest.raises(UserError, match="row 7: size is empty") as caught:
        load_node_files(write(tmp_path, files))
    assert len(str(caught.value).splitlines()) == 2
    assert load_node_files(tmp_path, invalid="skip").edge_index.size(1) == 2 * (N - 2)
