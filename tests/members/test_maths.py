import pytest
import torch
from sklearn.tree import ExtraTreeRegressor

from builders import easy_graphs
from gpcd.data import noise
from gpcd.ensemble.folds import Folds
from gpcd.ensemble.sets import Conformal
from gpcd.errors import UserError
from gpcd.graphs import pack
from gpcd.labels.calibration import Blend
from gpcd.members import ridge
from gpcd.members.forest import Forest
from gpcd.members.ridge import fit_ridge, held_out_logits
from gpcd.members.views import Views
from gpcd.metrics import accuracy
from gpcd.system.seeding import generator


def drawn(count, classes, seed=0, sharpness=2.0):
    """Calibrated logits, labels drawn from them, and the evidence of random candidate pairs."""
    logits = sharpness * torch.randn(count, classes, generator=generator(seed))
    y = torch.multinomial(logits.softmax(1), 1, generator=generator(seed, "y"))[:, 0]
    return logits, y, noise.random(y, classes, generator(seed, "noise")).log()


@pytest.mark.parametrize("groups", [range(12), [0, 1, 2] * 4, [5] * 6 + [1, 1, 2, 3, 3, 3]])
def test_the_closed_form_is_a_refit_without_each_group(monkeypatch, groups):
    monkeypatch.setattr(ridge, "_ROUNDS", 1)
    features, _, evidence = (part.double() for part in drawn(12, 4))
    linear, logits = fit_ridge(features, evidence, 0.7, groups := torch.tensor(groups))
    shares = (evidence.softmax(1).sum(0) + 1) / 16
    targets = (evidence.softmax(1) - shares) / shares.sqrt()

    def weights(rows):
        x = features[rows]
        return torch.linalg.solve(x.T @ x + 0.7 * torch.eye(4), x.T @ targets[rows])

    scale = (linear.weight / weights(torch.arange(12))).mean()
    literal = torch.stack([features[i] @ weights(groups != groups[i]) for i in range(12)])
    torch.testing.assert_close(logits, scale * literal + shares.log())


def test_an_items_candidates_never_reach_its_held_out_logits():
    features, _, evidence = drawn(60, 4)
    changed, folds = evidence.clone(), Folds(torch.arange(60))
    changed[0] = evidence[0].roll(1)
    before, after = (held_out_logits(features, e, 0.1, folds, 3) for e in (evidence, changed))
    assert before[:20].equal(after[:20])
    assert not before[20:40].equal(after[20:40])


def test_a_blend_calibrates_from_candidates_and_drops_what_misleads():
    logits, _, evidence = drawn(20000, 4)
    shift = torch.tensor([1.0, -1, 0, 0])
    blend = Blend.fit([4 * (logits + shift), logits.roll(1, 0)], evidence)
    assert blend.weights[0] == pytest.approx(0.25, abs=0.02)
    assert blend.weights[1] < 0.1
    torch.testing.assert_close(blend.bias, -shift, atol=0.1, rtol=0)
    assert Blend.fit([-logits], evidence).weights.tolist() == [0]


def test_with_true_labels_the_threshold_is_split_conformal_predictions():
    true = torch.arange(1, 20) / 20  # with 19 items, 90% takes the 2nd smallest, 0.1
    conformal = Conformal.fit(torch.stack([true, 1 - true], 1), torch.eye(2)[[0] * 19])
    new = torch.tensor([[0.1, 0.9], [0.09, 0.91]])
    assert conformal.sets(new, 0.9).tolist() == [[True, True], [False, True]]
    assert conformal.sets(new, 0.99).all(), "too few items to leave anything out"
    with pytest.raises(UserError, match="between 0 and 1"):
        conformal.sets(new, 90)


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.97])
def test_sets_from_candidates_cover_when_the_posteriors_are_right(coverage):
    (logits, _, evidence), (new, y, _) = drawn(5000, 6), drawn(5000, 6, seed=1)
    conformal = Conformal.fit(logits.softmax(1), (logits + evidence).softmax(1))
    covered = conformal.sets(new.softmax(1), coverage)[torch.arange(5000), y]
    assert covered.float().mean() == pytest.approx(coverage, abs=0.02)


def test_the_forest_predicts_as_its_trees_do_and_holds_each_group_out(monkeypatch):
    random, trees, fit = torch.Generator().manual_seed(0), [], ExtraTreeRegressor.fit
    monkeypatch.setattr(
        ExtraTreeRegressor, "fit", lambda t, *a, **k: trees.append(t) or fit(t, *a, **k)
    )
    rows, new = torch.randn(2, 200, 5, generator=random)
    posterior = torch.eye(2)[(rows[:, 0] > 0).long()]
    forest, out_of_bag = Forest.fit(rows, posterior, torch.arange(200), 3)
    expected = torch.from_numpy(sum(tree.predict(new) for tree in trees) / 160).float()
    torch.testing.assert_close(forest(new).exp() - 0.015, expected, atol=1e-3, rtol=0)
    assert accuracy(out_of_bag, posterior.argmax(1)) > 0.9

    groups = torch.arange(600) % 200
    guesses = torch.randint(2, (200,), generator=random)[groups]
    forest, out_of_bag = Forest.fit(rows[groups], torch.eye(2)[guesses], groups, 3)
    assert accuracy(out_of_bag, guesses) < 0.6 < 0.7 < accuracy(forest(rows[groups]), guesses)


def test_a_histogram_is_the_share_of_nodes_above_each_level():
    graphs = pack(easy_graphs(6))
    views = Views.fit(graphs, 1, torch.Generator().manual_seed(0))
    x = graphs.to_data(4).x
    columns = torch.cat([x[:, :1] @ views.axes, x[:, 1:]], 1)
    expected = torch.cat([(columns > level).float().mean(0) for level in views.levels])
    torch.testing.assert_close(views(graphs, ["histogram"])["histogram"][4], expected)
    assert 0 < expected.mean() < 1
