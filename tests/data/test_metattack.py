import json

import numpy as np
import pytest
import scipy.sparse

from gpcd.data.dataset import TEST, TRAIN, VAL
from gpcd.data.nodes import load_metattack
from gpcd.data.nodes.metattack import BUNDLE, read_published
from gpcd.errors import UserError


def test_the_published_files_refer_to_the_largest_component(tmp_path):
    adjacency = scipy.sparse.csr_array(([1, 1, 1], ([1, 3, 0], [3, 4, 2])), shape=(5, 5))
    parts = {
        f"{name}_{part}": getattr(matrix, part)
        for name, matrix in (("adj", adjacency), ("attr", scipy.sparse.csr_array(np.eye(5))))
        for part in ("data", "indices", "indptr", "shape")
    }
    np.savez(graph := tmp_path / "graph.npz", labels=np.arange(5), **parts)
    split = tmp_path / "split.json"
    split.write_text(json.dumps({"idx_train": [2], "idx_val": [0], "idx_test": [1]}))
    scipy.sparse.save_npz(
        attacked := tmp_path / "attacked.npz", scipy.sparse.csr_array(np.eye(3, k=2))
    )
    clean = read_published(graph, split)
    assert clean["y"].tolist() == clean["x"].argmax(1).tolist() == [1, 3, 4]
    assert clean["edges"].tolist() == [[0, 1], [1, 2]] and clean["train"].tolist() == [2]
    assert read_published(graph, split, attacked)["edges"].tolist() == [[0], [2]]


def test_a_bundle_is_checked_and_read(tmp_path, monkeypatch):
    monkeypatch.setenv("GPCD_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("GPCD_MIRROR", str(tmp_path))
    (tmp_path / BUNDLE).parent.mkdir()
    edges = np.array([[0], [1]])
    arrays = {"x": np.eye(3), "y": [0, 1, 1], "train": [2], "val": [0], "test": [1]}
    np.savez(tmp_path / BUNDLE, edges_0=edges, edges_5=edges.repeat(10644, 1), **arrays)
    with pytest.raises(UserError, match="1 entries where the published file has 10138"):
        load_metattack(0)
    dataset = load_metattack(5)
    assert dataset.splits.tolist() == [VAL, TEST, TRAIN]
    assert dataset.edge_index.tolist() == [[0, 1], [1, 0]]
