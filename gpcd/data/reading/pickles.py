"""Reading other people's pickles of arrays without running their code."""

import collections
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from gpcd.errors import UserError

_ARRAY_BUILDERS = {
    ("multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("multiarray", "scalar"): np.float64(0).__reduce__()[0],
    ("numeric", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
}
_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    **{
        (f"numpy.{core}.{module}", name): builder
        for core in ("core", "_core")
        for (module, name), builder in _ARRAY_BUILDERS.items()
    },
    ("scipy.sparse.csr", "csr_matrix"): scipy.sparse.csr_matrix,
    ("scipy.sparse._csr", "csr_matrix"): scipy.sparse.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("builtins", "list"): list,
    ("__builtin__", "list"): list,
    # Protocol 2 writes bytes as `_codecs.encode(text, "latin1")`.
    ("_codecs", "encode"): lambda text, _encoding: text.encode("latin1"),
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not plain data")
        return _ALLOWED[module, name]


def read_pickle(path: Path) -> Any:
    """Load a pickle of NumPy arrays, CSR matrices, lists and dicts; refuse anything else."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy warns about dtypes pickled by Python 2
            return _ArrayUnpickler(file, encoding="latin1").load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(f"Cannot read {path}: {error}. Get a fresh copy of it.") from error
