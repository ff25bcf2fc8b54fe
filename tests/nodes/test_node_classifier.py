import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from node_graphs import accuracy, labelled, planted
from sklearn.base import clone
from torch_geometric.data import Data

from gpcd.data import noise
from gpcd.ensemble.folds import Folds
from gpcd.errors import UserError
from gpcd.estimators.nodes import NodeClassifier
from gpcd.labels.calibration import Blend
from gpcd.members.diffusion import Diffusion
from gpcd.members.neighbours import Learner, held_out_parts, views

GIVEN = slice(180)


@pytest.fixture(scope="module")
def wrong():
    data, y = planted()
    return labelled(data, y, noise.wrong, rate=0.3), y, NodeClassifier().fit(data)


def test_wrong_labels_are_counted_corrected_and_calibrated(wrong):
    data, y, model = wrong
    assert accuracy(data.candidates.argmax(1), y, GIVEN) < 0.75
    assert accuracy(model.resolve(data), y, GIVEN) > 0.95
    assert accuracy(model.predict(data), y) > 0.95
    assert model.choices_["error_rate"] == pytest.approx(0.3, abs=0.06)
    assert model.choices_["repair"] == "none"
    assert model.predict_set(data, 0.95)[torch.arange(360), y].mean() > 0.93
    assert sorted(model.review_queue_) == list(range(180))


def test_candidates_are_resolved_within_their_sets():
    data, y = planted()
    model = NodeClassifier().fit(labelled(data, y, noise.flip, q=0.5))
    assert not model.resolve_proba(data)[GIVEN][data.candidates[GIVEN] == 0].any()
    assert accuracy(model.predict(data), y) > 0.95


def test_a_label_does_not_return_to_its_node_through_the_neighbours():
    data, y = planted(signal=0.3)
    edges, nodes = Diffusion.of(data.edge_index, None, 360), torch.arange(180)
    features, settings = views(edges, data.x / 3), ([3.0] * 4, Blend(torch.ones(4), torch.zeros(3)))
    held, seen = [], []
    for label in range(2):
        evidence = (
            torch.eye(3)[y[GIVEN]].index_copy(0, nodes[:1], torch.eye(3)[[label]]) + 0.1
        ).log()
        held.append(
            torch.stack(held_out_parts(edges, features, nodes, evidence, Folds(nodes), *settings))
        )
        learner, known = Learner.fit(features, nodes, evidence, nodes, *settings)
        seen.append(torch.stack(learner.parts(edges, features, known)))
    assert torch.equal(held[0][:, 0], held[1][:, 0])
    # The label does reach other nodes, and without the folds it would come back by every member.
    assert ((held[0] - held[1]).abs().amax((1, 2)) > 1e-3).all()
    assert ((seen[0] - seen[1])[:, 0].abs().amax(1) > 1e-4).all()


def test_labels_that_mean_nothing_are_not_predicted():
    data, _ = planted()
    y = torch.randint(3, (360,), generator=torch.Generator().manual_seed(0))
    model = NodeClassifier().fit(labelled(data, y))
    assert accuracy(model.predict(data), y, GIVEN) < 0.45
    assert model.predict_proba(data).max(1).mean() < 0.45
    assert accuracy(model.resolve(data), y, GIVEN) == 1


def test_a_rare_class_that_cannot_be_predicted_is_not_taken_for_mistakes():
    data, _ = planted()
    y = (torch.rand(360, generator=torch.Generator().manual_seed(0)) < 0.2).long()
    assert accuracy(NodeClassifier().fit(labelled(data, y)).resolve(data), y, GIVEN) == 1


def test_junk_edges_are_doubted_and_distrusted():
    data, y = planted(signal=2.5, junk=8)
    model = NodeClassifier().fit(labelled(data, y))
    assert accuracy(model.predict(data), y) > 0.95
    doubted = model.doubted_edges_
    # Doubt starts at the median random pair, which noisy features also reach within a class. So
    # only the worst edges are nearly all false; of all edges, 8/11 × 2/3 = 48% are.
    false = doubted.source % 3 != doubted.target % 3
    assert false[:100].mean() > 0.95 and false.mean() > 0.75
    assert doubted.doubt.is_monotonic_decreasing
    clean = NodeClassifier(committee=["cheap"]).fit(labelled(planted(signal=2.5)[0], y))
    assert model.trust_.mean() + 0.15 < clean.trust_.mean()


def test_labelled_nodes_follow_new_edges_without_seeing_their_own_label():
    data, y = planted(signal=0.3)
    model = NodeClassifier().fit(labelled(data, y))
    before, cut = model.predict_proba(data), Data(x=data.x, edge_index=data.edge_index[:, :0])
    assert accuracy(before.argmax(1), y, GIVEN) > 0.9
    assert accuracy(model.predict(cut), y, GIVEN) < 0.6
    isolated = Data(x=torch.cat([data.x, torch.zeros(1, 8)]), edge_index=data.edge_index)
    np.testing.assert_allclose(model.predict_proba(isolated)[:360], before, atol=1e-4)


@pytest.mark.parametrize("kind", ["unlike neighbours", "no features", "no edges"])
def test_one_set_of_defaults_serves_other_graphs(kind):
    data, y = planted(classes=2 + (kind != "unlike neighbours"), shift=kind == "unlike neighbours")
    if kind == "no features":
        data.x = None
    if kind == "no edges":
        data.x, data.edge_index = planted(signal=4)[0].x, data.edge_index[:, :0]
    model = NodeClassifier().fit(labelled(data, y))
    assert accuracy(model.predict(data), y) > 0.93
    assert np.isnan(model.trust_).all() == (kind == "no edges")


def test_one_label_a_class_still_spreads():
    data, y = planted()
    with pytest.warns(UserWarning, match="3 labelled nodes are too few"):
        model = NodeClassifier().fit(labelled(data, y, count=3))
    assert accuracy(model.predict(data), y) > 0.8
    assert model.resolve(data)[:3].tolist() == [0, 1, 2]


def test_votes_show_who_is_wrong_and_answers_are_final(tmp_path):
    data, y = planted()
    names, draws = np.array(["a", "b", "c"]), torch.Generator().manual_seed(0)
    votes = pd.concat(
        pd.DataFrame({"node": range(180), "annotator": who, "label": names[label.argmax(1)]})
        for who, rate in (("good", 0.1), ("fair", 0.3), ("spam", 2 / 3))
        for label in [noise.wrong(y[GIVEN], 3, draws, rate)]
    )
    model = NodeClassifier().fit(data, votes=votes, reviewed={0: "c", 300: "b"})
    table = model.annotators_.set_index("annotator")
    assert table.index[table.flag != ""].tolist() == ["spam"]
    resolved = model.resolve(data)
    assert resolved[[0, 300]].tolist() == ["c", "b"]
    assert (resolved == names[y]).mean() > 0.96
    assert 0 not in model.review_queue_
    model.save(tmp_path / "model.pt")
    again = NodeClassifier.load(tmp_path / "model.pt")
    assert again.annotators_.equals(model.annotators_)
    np.testing.assert_array_equal(again.resolve_proba(data), model.resolve_proba(data))


def test_the_model_is_repeatable_stored_and_blind_to_y(wrong, tmp_path):
    data, y, model = wrong
    model.save(tmp_path / "model.pt")
    misled = copy.copy(data)
    misled.y, misled.x = y.roll(1), data.x.to_sparse()
    others = NodeClassifier.load(tmp_path / "model.pt"), pickle.loads(pickle.dumps(model))
    for other in (*others, clone(model).fit(misled)):
        np.testing.assert_array_equal(other.resolve_proba(data), model.resolve_proba(data))
        assert other.doubted_edges_.equals(model.doubted_edges_)


def test_a_grown_graph_is_labelled_and_another_is_told_apart(wrong):
    data, _, model = wrong
    new = torch.tensor([[360] * 3 + [361] * 3, [0, 3, 6, 1, 4, 7]])
    grown = Data(
        x=torch.cat([data.x, torch.zeros(2, 8)]), edge_index=torch.cat([data.edge_index, new], 1)
    )
    assert model.predict(grown)[360:].tolist() == [0, 1]
    assert (model.resolve(grown)[GIVEN] == model.resolve(data)[GIVEN]).all()
    other, y = planted(seed=1)
    with pytest.raises(UserError, match="same_nodes=False"):
        model.predict(other)
    assert accuracy(model.predict(other, same_nodes=False), y) > 0.9
    with pytest.raises(UserError, match="have 3 features, and the fitted ones had 8"):
        model.predict(Data(x=data.x[:, :3], edge_index=data.edge_index))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": None}, "has no `candidates`"),
        ({"candidates": torch.zeros(360, 3)}, "0 nodes have candidates"),
        ({"candidates": torch.ones(360)}, r"shape \[360\], not \[360, classes\]"),
        ({"candidates": torch.ones(360, 1)}, "two or more classes"),
        ({"candidates": torch.ones(360, 3)}, "says nothing"),
        ({"candidates": -torch.ones(360, 3)}, "Node 0 has candidates"),
        ({"x": torch.full((360, 2), torch.nan)}, "Node 0 has a non-finite feature"),
        ({"edge_index": torch.tensor([[0], [360]])}, "with nodes in 0..359"),
        ({"edge_index": None}, "must be one torch_geometric"),
        ({"edge_weight": torch.ones(3)}, "one finite number per edge"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(UserError, match=message):
        NodeClassifier().fit(labelled(*planted()).update(change))


def coverage_of_an_unlabelled_component(seed):
    random, y = torch.Generator().manual_seed(seed), torch.arange(600) % 3
    source, other = torch.arange(600).repeat(3), torch.randint(3, (1800,), generator=random)
    kind = torch.where(torch.rand(1800, generator=random) < 0.75, source % 3, other)
    target = source // 300 * 300 + 3 * torch.randint(100, (1800,), generator=random) + kind
    x = torch.randn(600, 8, generator=random) + 0.25 * torch.eye(8)[y]
    data = Data(x=x, edge_index=torch.stack([source, target]))
    data.candidates = torch.eye(3)[y] * (torch.arange(600) < 300)[:, None]
    sets = NodeClassifier().fit(data).predict_set(data)
    assert sets[:300].sum(1).mean() < 1.2
    return sets[range(300, 600), y[300:]].mean()


def test_sets_cover_a_component_without_labels():
    """A component's nodes err together, so coverage holds on average over graphs."""
    found = [coverage_of_an_unlabelled_component(seed) for seed in range(6)]
    assert sum(found) / 6 > 0.9, found
