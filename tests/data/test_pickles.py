import pickle
from collections import defaultdict

import numpy as np
import pytest
import scipy.sparse

from gpcd.data.reading.pickles import read_pickle
from gpcd.errors import UserError


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_comes_back(tmp_path, protocol):
    dense, lists = np.arange(6, dtype=np.float32).reshape(2, 3), defaultdict(list, {1: [2]})
    path = tmp_path / "data.pkl"
    path.write_bytes(pickle.dumps([dense, scipy.sparse.csr_matrix(dense), lists], protocol))
    array, sparse, mapping = read_pickle(path)
    assert array.tolist() == sparse.toarray().tolist() == dense.tolist() and mapping == lists


def test_a_pickle_cannot_call_a_function(tmp_path):
    class Opener:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "data.pkl").write_bytes(pickle.dumps(Opener()))
    with pytest.raises(UserError, match="open, which is not plain data"):
        read_pickle(tmp_path / "data.pkl")
    assert not (tmp_path / "made").exists()


def test_a_cut_pickle(tmp_path):
    (tmp_path / "data.pkl").write_bytes(pickle.dumps(np.ones(9))[:-20])
    with pytest.raises(UserError, match=r"data\.pkl.*fresh copy"):
        read_pickle(tmp_path / "data.pkl")
