"""PiCO, ML-PLL and DEER, which keep a soft target for each graph."""

import math

import pytest
import torch
import torch.nn.functional as F
from method_cases import CANDIDATES, assert_distributions_on_candidates, built, moved_by, train

from gpcd.losses import candidate_weights
from gpcd.methods import DEER, MLPLL, PiCO
from gpcd.methods.deer import close_pairs, discrepancies
from gpcd.methods.ml_pll import mutual_divergence, set_cross_entropy

START, INSIDE = candidate_weights(CANDIDATES), CANDIDATES > 0


@pytest.mark.parametrize("method_class", [PiCO, MLPLL, DEER])
def test_targets_wait_for_the_warm_up_and_stay_on_the_candidates(method_class):
    method, loader, _ = built(method_class, warm_up=0.2)
    train(method, loader, range(2))
    assert (method.phase, method.min_epochs) == ("warm-up", 2) and method.targets.equal(START)
    train(method, loader, range(2, 6))
    assert method.phase != "warm-up" and (method.targets != START).any(1).all()
    assert_distributions_on_candidates(method.targets)


def queries_of(method, batch):
    return F.normalize(method.projection(method.embed(batch))).detach()


def test_pico_moves_targets_to_the_nearest_prototype_as_it_was_before_the_step():
    method, loader, batch = built(PiCO)
    method.prototypes.centres = F.normalize(torch.randn(3, 128))
    cosines = queries_of(method, batch) @ method.prototypes.centres.T
    method.start_epoch(5, loader)
    method.loss(batch)
    nearest = F.one_hot((cosines + 9 * INSIDE).argmax(1), 3)
    torch.testing.assert_close(method.targets, 0.875 * START + 0.125 * nearest)


def test_picos_key_encoder_follows_without_a_gradient():
    method, loader, batch = built(PiCO, key_momentum=0.75)
    method.loss(batch)  # fills the queue
    assert moved_by(method.loss(batch)["contrast"], method) == {"network.encoder", "projection"}
    before = method.key_encoder.layers[0].root_weight.clone()
    train(method, loader, [0])
    keys, queries = (e.layers[0].root_weight for e in (method.key_encoder, method.network.encoder))
    assert not keys.equal(before)
    torch.testing.assert_close(keys, 0.75 * before + 0.25 * queries)


@pytest.mark.parametrize("size", [5, 12, 30])
def test_picos_queue_holds_the_latest_keys(size):
    method, _, batch = built(PiCO, queue_size=size, drop=0)
    method.loss(batch)
    assert method.queue_filled.sum() == min(size, 12)
    torch.testing.assert_close(method.queue[method.queue_filled], queries_of(method, batch)[:size])


def test_picos_contrast_in_both_phases_ignores_unfilled_slots():
    method, loader, batch = built(PiCO, drop=0)
    q, classes = queries_of(method, batch), (method(batch).exp() * INSIDE).argmax(1)
    assert method.loss(batch)["contrast"] == 0  # its own key, and no negative yet
    logits = torch.cat([torch.ones(12, 1), q @ q.T], 1) / 0.07
    expected = F.cross_entropy(logits, torch.zeros(12).long())
    torch.testing.assert_close(method.loss(batch)["contrast"], 0.5 * expected)

    method.start_epoch(1, loader)
    pool, pool_classes, losses = q.repeat(4, 1), classes.repeat(4), []
    for i in range(12):
        others = torch.arange(48) != i
        log_shares = (pool[others] @ q[i] / 0.07).log_softmax(0)
        losses.append(-log_shares[pool_classes[others] == classes[i]].mean())
    torch.testing.assert_close(method.loss(batch)["contrast"], 0.5 * torch.stack(losses).mean())


def test_each_classifier_of_ml_pll_is_taught_by_the_other():
    p, r = torch.tensor([[0.5, 0.5]]), torch.tensor([[0.9, 0.1]])
    assert mutual_divergence(p.log(), p.log()) == 0
    logits = p.log().requires_grad_()
    value = mutual_divergence(logits.log_softmax(1), r.log())
    assert value.item() == pytest.approx(0.4 * math.log(9))
    torch.testing.assert_close(torch.autograd.grad(value, logits)[0], p - r)


def test_ml_pll_fits_a_transformation_with_a_unit_diagonal():
    method, loader, batch = built(MLPLL)
    train(method, loader, range(3))
    matrix, p = method.transformation(), method(batch).softmax(1)
    assert (matrix.diagonal() == 1).all() and (matrix != 0.5).all()
    expected = F.binary_cross_entropy(p @ matrix, INSIDE.float())
    torch.testing.assert_close(method.loss(batch)["transformation"], expected)
    assert set_cross_entropy(torch.eye(3), matrix, torch.eye(3) == 0).isfinite()


def test_ml_pll_corrects_targets_with_both_classifiers():
    method, loader, batch = built(MLPLL)
    method.prototypes.centres = F.normalize(torch.rand(3, 8))
    r = (F.normalize(method.embed(batch)) @ method.prototypes.centres.T / 0.1).softmax(1)
    joint = candidate_weights(INSIDE * (method(batch).softmax(1) + r))
    method.start_epoch(1, loader)
    method.loss(batch)
    torch.testing.assert_close(method.targets, 0.9 * START + 0.1 * joint)


def test_ml_pll_keeps_a_prototype_for_a_class_that_it_never_predicts():
    method, _, batch = built(MLPLL)
    method.network.head[2].bias.data[2] = -9
    method.loss(batch)
    assert method.prototypes.centres[2].any()


def test_the_discrepancy_is_the_literal_mmd():
    torch.manual_seed(0)
    views = F.normalize(torch.randn(4, 3, 5), dim=2)
    bandwidth = torch.pdist(views.flatten(0, 1)).square().mean()

    def mean(i, j):
        return (-torch.cdist(views[i], views[j]).square() / bandwidth).exp().mean()

    expected = [[mean(i, i) + mean(j, j) - 2 * mean(i, j) for j in range(4)] for i in range(4)]
    distances = discrepancies(views)
    torch.testing.assert_close(distances, torch.tensor(expected))
    assert distances.equal(distances.T) and not distances.diagonal().any()
    assert not discrepancies(torch.ones(3, 2, 4)).any()


def test_deers_positives_agree_and_are_close():
    places, classes = torch.tensor([0.0, 1, 9, 0]), torch.eye(2, dtype=torch.bool)[[0, 0, 0, 1]]
    distances, expected = (places - places[:, None]).abs(), torch.eye(4, dtype=torch.bool)
    assert close_pairs(distances, classes, 0).equal(expected)
    expected[0, 1] = expected[1, 0] = True
    assert close_pairs(distances, classes, 0.6).equal(expected)


def test_deer_moves_targets_before_its_squared_error():
    method, loader, batch = built(DEER)
    p = method(batch).softmax(1)
    targets = candidate_weights(0.9 * START + 0.1 * INSIDE * p)
    method.start_epoch(1, loader)
    torch.testing.assert_close(method.loss(batch)["mse"], F.mse_loss(p, targets))
    torch.testing.assert_close(method.targets, targets)
