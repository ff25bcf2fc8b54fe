import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from data_files import write

from gpcd.data import load_candidate_sets
from gpcd.errors import UserError


def matlab(items):
    buffer, truth = io.BytesIO(), np.eye(16)[np.arange(items) % 16].T
    sets = scipy.sparse.csc_matrix(truth + np.roll(truth, 1, 0))
    scipy.io.savemat(
        buffer, {"data": np.ones((items, 108)), "target": truth, "partial_target": sets}
    )
    return buffer.getvalue()


def test_items_are_graphs_of_one_node_with_their_own_candidates(web, tmp_path, monkeypatch):
    monkeypatch.setenv("GPCD_MIRROR", str(tmp_path))
    for wrong, fault in ((b"<html>", "not the expected MATLAB"), (matlab(20), "number .20, 108")):
        write(tmp_path, {"candidates/lost.mat": wrong})
        with pytest.raises(UserError, match=fault):
            load_candidate_sets("lost")
    write(tmp_path, {"candidates/lost.mat": matlab(1122)})
    data = load_candidate_sets("lost")
    assert data.graphs.x.shape == (1122, 108) and len(data) == 1122
    assert data.y[17] == 1 and data.candidates[17].nonzero().flatten().tolist() == [1, 2]
