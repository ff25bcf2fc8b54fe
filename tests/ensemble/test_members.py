"""The contract of every member, for graphs and for nodes."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings, strategies as st
from node_graphs import planted
from sklearn.linear_model import LogisticRegression

from builders import easy_graphs
from gpcd.data.dataset import TRAIN, VAL
from gpcd.ensemble.folds import Folds
from gpcd.ensemble.member import Member, Problem
from gpcd.estimators.presets import preset
from gpcd.graphs import pack
from gpcd.labels.annotations import Annotations
from gpcd.labels.calibration import Blend
from gpcd.members.cheap import CheapLearner
from gpcd.members.design import Design
from gpcd.members.diffusion import Diffusion
from gpcd.members.estimator import Estimator
from gpcd.members.network import GraphNetwork
from gpcd.members.node_forest import NodeForest
from gpcd.members.node_network import NodeNetwork, Settings
from gpcd.members.propagation import NodeInputs, Propagation
from gpcd.system.seeding import generator
from gpcd.training import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def members():
    graphs, nodes = pack(easy_graphs(120)), planted(signal=0.5)[0]
    design = Design.checked(
        preset("method", "gpcd_plus"), preset("encoder", "arma") | {"widths": [8]}, ["mean"]
    )
    trainer = Trainer(epochs=3, lr=0.01, progress=False)
    inputs = NodeInputs(Diffusion.of(nodes.edge_index, None, 360), nodes.x / 3)
    brief = Settings(3, Blend(torch.tensor([1.0, 0.5]), torch.zeros(3)))
    return {
        CheapLearner: (CheapLearner(graphs.x.size(1)), graphs, 120),
        GraphNetwork: (GraphNetwork(design, trainer, torch.device("cpu"), 3), graphs, 120),
        Estimator: (Estimator("own", LogisticRegression(), 2), graphs, 120),
        Propagation: (Propagation(), inputs, 360),
        NodeForest: (NodeForest(), inputs, 360),
        NodeNetwork: (NodeNetwork(torch.device("cpu"), settings=brief), inputs, 360),
    }


def cross_fitted(member, inputs, problem):
    fit = member.fit(inputs, problem)
    return fit.cross_fit() if fit.cross_fit else fit


@pytest.mark.parametrize("kind", Member.__subclasses__())
@pytest.mark.parametrize("group", [0, 7])
def test_a_groups_labels_never_reach_its_held_out_logits(kind, group):
    member, inputs, count = members()[kind]
    groups, candidates = torch.arange(count) // 5, torch.eye(3)[torch.arange(count) % 3]
    splits = torch.where(groups < 4, VAL, TRAIN)
    problem = Problem.of(Annotations.of(candidates), splits, 0, groups=groups)
    fixed = member
    if getattr(member, "settings", "it chooses nothing") is None:
        fixed = replace(member, settings=cross_fitted(member, inputs, problem).settings)

    own = groups == group
    changed = Annotations.of(torch.where(own[:, None], candidates.roll(1, 1), candidates))
    other = replace(problem, annotations=changed, evidence=problem.labels.evidence(changed))
    before, after = (cross_fitted(fixed, inputs, each) for each in (problem, other))
    assert before.covered.all()
    assert before.held_out[own].equal(after.held_out[own])
    if kind is not GraphNetwork or splits[own][0] == TRAIN:  # which trains on no validation graph
        assert not before.held_out[~own].equal(after.held_out[~own])
    torch.testing.assert_close(before.predictor.logits(inputs), before.logits, atol=1e-4, rtol=0)


@settings(max_examples=50)
@given(st.lists(st.integers(-3, 8), min_size=2, max_size=40), st.integers(2, 10), st.integers(0, 9))
def test_folds_cut_no_group_and_always_leave_something_to_learn_from(groups, count, seed):
    groups = torch.tensor(groups)
    fold_of = Folds.draw(groups, generator(seed)).among(torch.arange(len(groups))).cut(count)
    assert 2 <= len(fold_of.unique()) <= count > fold_of.max()
    if len(groups.unique()) > 1:
        assert all(len(fold_of[groups == group].unique()) == 1 for group in groups)
