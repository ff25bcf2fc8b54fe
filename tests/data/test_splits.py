from dataclasses import replace

import pytest
import torch

from builders import load_easy
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL, unknown_labels
from gpcd.data.splits import split_graphs
from gpcd.errors import UserError
from gpcd.system.seeding import generator


def sizes(dataset, **shares):
    splits = split_graphs(dataset, generator(0), **shares)
    return [int((splits == part).sum()) for part in (TRAIN, VAL, TEST, UNKNOWN)]


def test_the_default_is_80_10_10():
    assert sizes(load_easy(100)) == [80, 10, 10, 0]


def test_without_truth_nothing_is_kept_for_testing_and_unlabelled_graphs_never_train():
    candidates = torch.ones(100, 3) * (torch.arange(100) >= 20)[:, None]
    dataset = replace(load_easy(100), y=unknown_labels(100), candidates=candidates)
    assert sizes(dataset) == [72, 8, 0, 20]
    with pytest.raises(UserError, match="0 of 100 have labels"):
        sizes(replace(dataset, candidates=0 * candidates))


def test_prescribed_splits_are_kept_and_completed():
    given = torch.tensor([TEST] * 30 + [UNKNOWN] * 20 + [TRAIN] * 50)
    assert sizes(replace(load_easy(100), splits=given)) == [63, 7, 30, 0]
    given[:5] = VAL
    assert sizes(replace(load_easy(100), splits=given)) == [70, 5, 25, 0]
