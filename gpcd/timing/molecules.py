"""Molecules from SMILES to predictions, beside a random forest. The table is `dataset.path`."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from gpcd.data import GraphDataset
from gpcd.data.dataset import TEST, TRAIN
from gpcd.data.molecules.descriptors import morgan
from gpcd.errors import UserError
from gpcd.estimators.graphs import PartialLabelClassifier
from gpcd.timing.measure import seconds, seconds_and_peak

_TREES, _NEW = 500, 20_000


def figures(data: GraphDataset, device: torch.device, seed: int) -> dict[str, float]:
    """Both learn from the training part of the table's own split, and predict its test part.

    Nothing is cached beforehand. The forest reads Morgan fingerprints of 2048 bits, as a sparse
    matrix, which is several times as fast as a dense one.
    """
    if data.reader["kind"] != "smiles" or data.splits is None or data.num_classes != 2:
        raise UserError("suite=molecules needs SMILES with two classes, true labels and a split.")
    smiles, y, found = np.array(data.descriptions, object), data.y.numpy(), {}
    train, test = (data.splits == TRAIN).numpy(), (data.splits == TEST).numpy()
    model = PartialLabelClassifier(committee=["cheap"], random_state=seed, device=device)
    forest = RandomForestClassifier(_TREES, random_state=seed, n_jobs=torch.get_num_threads())

    def measure(name: str, learner: Any, inputs: Callable[[Any], Any]) -> None:
        def work() -> None:
            learner.fit(inputs(smiles[train]), y[train])
            scores = learner.predict_proba(inputs(smiles[test]))[:, 1]
            found[f"{name}: test AUC"] = float(roc_auc_score(y[test], scores))

        with _empty_cache():
            found[f"{name}: s"], found[f"{name}: peak GB"] = seconds_and_peak(work, device)

    measure("committee=[cheap]", model, list)
    measure("forest", forest, lambda own: csr_matrix(morgan(own)))
    with _empty_cache():
        new = list(smiles[:_NEW])
        found[f"predicting for {len(new):,}: s"] = seconds(lambda: model.predict(new), device)
    return found | {"cheap over forest": found["committee=[cheap]: s"] / found["forest: s"]}


@contextmanager
def _empty_cache() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        patch.dict(os.environ, GPCD_DATA=folder),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
