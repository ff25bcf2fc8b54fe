import json

import pytest
import torch
from data_files import write

from gpcd import PartialLabelClassifier, migrations
from gpcd.data import load_files, read_new_graphs
from gpcd.data.molecules import batches, building, scaffolds
from gpcd.errors import UserError

Chem = pytest.importorskip("rdkit.Chem")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def load(tmp_path):
    return lambda text, name="m.csv", **options: load_files(
        write(tmp_path, {name: text}) / name, **options
    )


def table(*smiles):
    return "id,smiles,label\n" + "".join(f"{i},{s},{'ab'[i % 2]}\n" for i, s in enumerate(smiles))


def summary(data):
    """Each molecule's features, whatever the order of its atoms."""
    ones = [data.graphs.slice(g, g + 1) for g in range(len(data))]
    return [(sorted(one.x.tolist()), sorted(one.edge_attr.tolist())) for one in ones]


@pytest.mark.parametrize(
    "one, same, other",
    [
        ("C[C@H](N)O", "O[C@H](C)N", "C[C@@H](N)O"),
        ("C/C=C/C", r"C\C=C\C", r"C/C=C\C"),
        ("CO", "[2H]C([2H])([2H])O[H]", "C[O-]"),
        ("c1ccccc1", "C1=CC=CC=C1", "C1CCCCC1"),
    ],
)
def test_features_follow_the_chemistry_and_not_the_spelling(load, one, same, other):
    first, second, third = summary(load(table(one, same, other)))
    assert first == second != third


def test_bonds_and_descriptors(load, tmp_path):
    data = load(table("CC#N", "[H][H]"))
    assert data.node_names == ["C", "C", "N", "H", "H"] and data.descriptions == ["CC#N", "[H][H]"]
    assert data.reader["edge_columns"][0] == {"name": "bond", "categories": ["SINGLE", "TRIPLE"]}
    assert data.graphs.edge_attr[:4, 1].tolist() == [0, 0, 1, 1]
    assert data.graphs.descriptors[0, 1024].expm1().item() == pytest.approx(41.0265, 1e-4)
    new = read_new_graphs(tmp_path / "m.csv", json.loads(json.dumps(data.reader))).graphs
    assert torch.equal(new.descriptors, data.graphs.descriptors)
    assert torch.equal(new.edge_attr, data.graphs.edge_attr)


def test_a_model_of_0_1_0_keeps_its_few_features_of_atoms(load, tmp_path):
    load("smiles,label\n[2H]O,a\n[2H]O,b")
    seen = {
        "element": ["H", "O"],
        "degree": ["1"],
        "charge": ["0"],
        "hydrogens": ["0", "1"],
        "hybridisation": ["S", "SP3", "UNSPECIFIED"],
        "aromatic": ["False"],
        "in_ring": ["False"],
    }
    old = [{"name": name, "categories": values} for name, values in seen.items()]
    reader = migrations._reader({"kind": "smiles", "columns": old})
    new = read_new_graphs(tmp_path / "m.csv", reader)
    assert new.node_names == ["H", "O"] * 2 and new.graphs.x.sum(1).tolist() == [7] * 4
    assert new.graphs.edge_attr is None and new.graphs.descriptors is None


def test_salts(load, tmp_path):
    assert load(table("[Na+].CC[O-]", "C")).graphs.sizes.tolist() == [4, 1]
    data = load(table("[Na+].CC[O-]", "C"), salts="strip")
    assert data.node_names == ["C", "C", "O", "C"]
    assert read_new_graphs(tmp_path / "m.csv", data.reader).node_names == data.node_names


def test_one_molecule_on_several_rows(load, tmp_path):
    data = load("smiles,label\nCCO,a\nCN,b\nOCC,b\nC(O)C,a")
    assert data.ids == ["1", "2"] and data.candidates.tolist() == [[2, 1], [0, 1]]
    assert len(read_new_graphs(tmp_path / "m.csv", data.reader)) == 4
    assert len(load("smiles,label,split\nCCO,a,train\nOCC,b,test")) == 2
    write(tmp_path, {"labels.csv": "graph,label\n1,a\n2,b"})
    assert len(load("smiles\nCCO\nOCC")) == 2


def test_one_task_of_many(load):
    tasks = "NR-AR,SR-p53,mol_id,canonical_smiles\n0,,T1,C\n1,0,T2,N\n0,1.0,T3,O\n0,0,T4,CC"
    with pytest.raises(UserError, match=r"'mol_id' look.*\n.*columns\.label=nr-ar"):
        load(tasks)
    data = load(tasks, columns={"label": "SR-p53", "graph": "mol_id"})
    assert data.ids[0] == "T1" and data.candidates.tolist() == [[0, 0], [1, 0], [0, 1], [1, 0]]


def test_invalid_molecules_are_named_at_once_or_skipped(load, tmp_path):
    text = table("C", "C1", "N", "O", "", "C" * 1001)
    with pytest.raises(UserError, match=r"(?s)row 3: 'C1'.*row 6: smiles is empty.*row 7: .*limit"):
        load(text)
    data = load(text, invalid="skip")
    assert data.ids == ["0", "2", "3"]
    assert read_new_graphs(tmp_path / "m.csv", data.reader).source["lost"] == ["1", "4", "5"]


def test_a_published_table_with_repeated_names_and_stray_commas(load):
    text = "smiles,name,Name,y\nC,a,a,0\nCO,1,2-diol,b,1\nN,c,c,1\nO,2,3-ol,d,0"
    with pytest.raises(UserError, match=r"(?s)row 3: it has 5 cells.*row 5: it has 5 cells"):
        load(text, columns={"label": "y"})
    assert load(text, columns={"label": "y"}, invalid="skip").ids == ["1", "3"]


def test_sdf(load):
    smiles = ["C[C@H](N)O", "C/C=C/[O-]"]
    blocks = [Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles(one))) for one in smiles]
    records = [
        f"{block}> <activity>\n{label}\n\n$$$$\n" for block, label in zip(blocks, "ab", strict=True)
    ]
    text = "".join([records[0], "broken\n\n\n  9  9\nM  END\n$$$$\n", records[1]])
    with pytest.raises(UserError, match=r"m\.sdf, row 2: its structure cannot be read"):
        load(text, "m.sdf")
    data = load(text.replace("\n", "\r\n"), "m.sdf", invalid="skip")
    assert data.ids == ["1", "3"] and data.class_names == ["a", "b"]
    assert summary(data) == summary(load(table(*smiles)))


def test_scaffolds():
    numbers = scaffolds(["Cc1ccccc1", "Cl.Nc1ccccc1O", "C1CCCCC1", "CCO", "N", "C[C@H]1CCCCC1O"])
    assert numbers.tolist() == [2, 2, 1, 0, 0, 1]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("committee", "described"), [("none", False), (["cheap"], True)])
def test_prediction_computes_descriptors_only_for_a_model_that_reads_them(committee, described):
    smiles = [f"{'C' * size}{end}" for size in range(1, 13) for end in "ON"]
    model = PartialLabelClassifier(committee=committee, epochs=1).fit(smiles, ["o", "n"] * 12)
    assert (model._graphs(["CCO"]).descriptors is not None) == described
    assert model.predict_proba(["CCO"]).shape == (1, 2)


def test_many_molecules_are_built_in_chunks_and_only_once(load, monkeypatch):
    smiles = table(*(f"{'C' * size}O" for size in range(1, 8)))
    whole = load(smiles).graphs.digest()
    monkeypatch.setattr(batches, "_CHUNK", 3)
    assert load(smiles).graphs.digest() == whole
    monkeypatch.setattr(building, "standardised", None)
    assert load(smiles).graphs.digest() == whole
