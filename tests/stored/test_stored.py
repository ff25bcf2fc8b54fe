"""What a release stored opens in every later one. Never rewrite these files: add a folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from cgi_graphs import load_noisy
from command_line import command
from torch_geometric.data import Data

from builders import easy_graphs, easy_run
from gpcd import PartialLabelClassifier
from gpcd.cgi import APPNP, CausalInference
from gpcd.records.record import read_nodes, read_predictions, read_record
from gpcd.system.storage import read_tensors


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "stored")


def test_models_predict_as_they_did(stored):
    expected = torch.from_numpy(read_predictions(stored / "graph_run")["logits"]).softmax(1)
    found = PartialLabelClassifier.load(stored / "graph_run").predict_proba(easy_graphs())
    torch.testing.assert_close(torch.from_numpy(found), expected, atol=1e-4, rtol=0)
    classifier = PartialLabelClassifier.load(stored / "classifier.pt")
    assert "".join(classifier.predict(easy_graphs(60))) == "abc" * 20


def test_an_unfinished_run_resumes(stored):
    folder, before = stored / "graph_run", read_record(stored / "graph_run")
    for path in (folder / "result.json", *folder.glob("*.csv")):  # which come after the training
        path.unlink()
    settings = "method=gpcd_plus", "encoder.widths=[4]", "trainer.epochs=6", "trainer.lr=0.03"
    after = easy_run(folder, *settings, "split.duplicates=anywhere").execute()
    assert after["history"] == before["history"]  # its seconds too, so nothing was trained again
    assert after["test_accuracy"] == before["test_accuracy"]


def test_a_node_model_and_its_chooser_choose_as_they_did(stored):
    folder, graph, model = stored / "node_run", load_noisy(), APPNP(8, 3, hidden=8)
    model.load_state_dict(read_tensors(folder / "model.pt")["weights"])
    cgi = CausalInference.load(folder / "chooser.npz", model)
    data = Data(x=graph.x, edge_index=graph.edge_index, edge_weight=graph.edge_weight)
    nodes = {key: np.asarray(values) for key, values in read_nodes(folder).items()}
    given = nodes["train_mask"] | nodes["val_mask"]  # which now keep their labels
    expected = np.where(given, nodes["labels"], nodes["choice"])
    assert cgi.predict(data).labels.tolist() == expected.tolist()
    assert str(cgi.assessment_) == read_record(folder)["assessment"]["text"]


@pytest.mark.filterwarnings("error:No graphs|Only the summary")
@pytest.mark.parametrize("name", ["graph_run", "node_run"])
def test_runs_give_tables_and_reports(stored, name, capsys):
    assert command("table", f"runs={stored / name}") == 0
    assert "Test accuracy" in capsys.readouterr().out
    assert command("report", f"run={stored / name}") == 0
    assert "<img" in (stored / name / "report.html").read_text(encoding="utf-8")
