import pytest
import torch

from builders import CPU, easy_graphs
from gpcd.graphs import pack
from gpcd.timing.graphs import Workload, operations_per_node, profile
from gpcd.training import Trainer


def test_the_floor_counts_no_gradient_for_the_features():
    assert operations_per_node([3, 5, 2]) == 2 * (2 * 2 * 3 * 5) + 3 * (2 * 2 * 5 * 2)


def test_the_profile_finds_every_kind_of_operation():
    encoder = {"name": "arma", "_target_": "gpcd.nn.ARMAEncoder", "widths": [8, 8]}
    graphs = pack(easy_graphs(12))
    figures = profile(Workload(graphs, torch.ones(12, 3), encoder, Trainer(), CPU, 1))
    shares = [value for name, value in figures.items() if name.endswith("%")]
    assert len(shares) == 5 and min(shares) > 0 and sum(shares) == pytest.approx(100)
