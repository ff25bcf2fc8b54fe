import json

import pytest
import torch
from data_files import content, edge_list, write

from gpcd.data import load_files, read_new_graphs
from gpcd.data.dataset import TEST, UNKNOWN
from gpcd.errors import UserError

MOLECULES = "id,smiles,candidates,truth,split\nm2,[Na+],b,,\nm1,CCO,a|b,a,test\n"


def word(number, form, head):
    return f"{number}\t{form}\t_\t_\t_\t_\t{head}\t_\t_\t_\n"


TREES = (
    "# sent_id = s1\n# text = a film is\n"
    + word("1-2", "afilm", "_")
    + "".join(word(*row) for row in [(1, "a", 2), (2, "film", 3), ("2.1", "x", "_"), (3, "is", 0)])
    + "\n"
    + word(1, "bad", 0)
)


@pytest.fixture
def table(tmp_path):
    pytest.importorskip("rdkit")
    return lambda text, name="table.csv": write(tmp_path, {name: text}) / name


def test_molecules(table):
    data = load_files(table(MOLECULES))
    assert data.ids == ["m1", "m2"] and data.node_names == ["C", "C", "O", "Na"]
    assert edge_list(data.graphs) == [(0, 1), (1, 0), (1, 2), (2, 1)]
    assert data.candidates.tolist() == [[1, 1], [0, 1]]
    assert data.y.tolist() == [0, UNKNOWN] and data.splits.tolist() == [TEST, UNKNOWN]
    assert data.graphs.x.sum(1).tolist() == [9] * 4 and len(data.graphs.x.unique(dim=0)) == 4


@pytest.mark.parametrize(
    "text, labels",
    [
        ("SMILES;Ann;Bo\nCCO;a;b\n[Na+];;b\n", None),
        ("graph,smiles,label\n1,CCO,a\n2,[Na+],b\n1,CCO,b\n", None),
        ("smiles\nCCO\n[Na+]\n", "graph,candidates\n1,a|b\n2,b"),
    ],
)
def test_the_layouts_of_a_single_table(table, text, labels):
    expected = content(load_files(table("smiles,candidates\nCCO,a|b\n[Na+],b\n")))
    table(labels, "labels.csv")
    assert content(load_files(table(text))) == expected


@pytest.mark.parametrize(
    "row, fault",
    [
        ("m3,C1CC,a", "'C1CC' is not a valid SMILES"),
        ("m3,C(C)(C)(C)(C)C,a", ".*valence"),
        ("m3,CC O,a", "'CC O' is not a valid SMILES"),
        ("m3,CCé,a", "'CCé' is not a valid SMILES"),
        ("m3,,a", "smiles is empty"),
        ("m1,CC,a", "graph 'm1' has another smiles in row 3"),
    ],
)
def test_faulty_molecules(table, row, fault):
    with pytest.raises(UserError, match=rf"table\.csv, row 4: {fault}"):
        load_files(table(MOLECULES + row))


def test_new_molecules_with_an_unseen_element(table):
    old = load_files(table(MOLECULES))
    with pytest.warns(UserWarning, match=r"'element' has values .*'S'"):
        new = read_new_graphs(table("smiles\nCCO\nCCS"), json.loads(json.dumps(old.reader)))
    assert torch.equal(new.graphs.x[:3], old.graphs.x[:3]) and new.graphs.x[5].sum() == 8


def test_sentences_and_new_ones(tmp_path, text_models):
    rows = 'text\tcandidates\n"not" a film\tx|y\n"very good, bad\ty\n'
    write(tmp_path, {"old.tsv": rows, "new.txt": 'Text\nvery good, bad\n"not" a film\n'})
    old = load_files(tmp_path / "old.tsv", **text_models)
    assert old.node_names == ['"', "not", '"', "a", "film", '"', "very", "good", ",", "bad"]
    new = read_new_graphs(tmp_path / "new.txt", json.loads(json.dumps(old.reader)))
    assert new.ids == ["1", "2"] and new.graphs.sizes.tolist() == [4, 5]
    torch.testing.assert_close(new.graphs.x[4:], old.graphs.x[:5])
    with pytest.raises(UserError, match="gives 8 features, but gave 768"):
        read_new_graphs(tmp_path / "new.txt", old.reader | {"width": 768})


def test_labels_are_checked_before_any_model_is_loaded(tmp_path):
    write(tmp_path, {"t.csv": "text,candidates,split\ngood,a|b,nowhere"})
    with pytest.raises(UserError, match="'nowhere' is no split"):
        load_files(tmp_path / "t.csv", parser=str(tmp_path), embedder=str(tmp_path))


def test_conllu(tmp_path, text_models):
    write(tmp_path, {"t.conllu": TREES, "labels.csv": "graph,label\ns1,x\n2,y", "t.csv": "text\na"})
    data = load_files(tmp_path / "t.conllu", **text_models)
    assert data.ids == ["2", "s1"] and data.node_names == ["bad", "a", "film", "is"]
    assert edge_list(data.graphs) == [(1, 2), (2, 1), (2, 3), (3, 2)]
    assert data.candidates.tolist() == [[0, 1], [1, 0]]
    assert torch.equal(read_new_graphs(tmp_path, data.reader).graphs.x, data.graphs.x)
    with pytest.raises(UserError, match="Give a CoNLL-U file"):
        read_new_graphs(tmp_path / "t.csv", data.reader)


@pytest.mark.parametrize(
    "ending, fault",
    [
        (word(2, "x", 3), "sentence 2: word 2 has the head 3"),
        (word(2, "x", "_"), "sentence 2: word 2 has the head None"),
        (word(2, "x", "y"), "sentence 2: .*'head'"),
        (word(3, "x", 1), "sentence 2: word 2 is numbered 3"),
        (word(2, "x", 3) + word(3, "y", 2), "sentence 2: its heads go round in a circle"),
        ("2\tx\t1\n", "sentence 2: word 2 has the head None"),
        ("\n# sent_id = s1\n" + word(1, "x", 0), "sentence 3: an earlier one has the same id"),
    ],
)
def test_faulty_conllu(tmp_path, ending, fault):
    with pytest.raises(UserError, match=rf"t\.conllu, {fault}"):
        load_files(write(tmp_path, {"t.conllu": TREES + ending}) / "t.conllu")
