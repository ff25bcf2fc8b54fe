"""CC, majority vote, PRODEN and LWS."""

import torch
from method_cases import CANDIDATES, assert_distributions_on_candidates, built, train

from gpcd.losses import candidate_cross_entropy, lws_loss
from gpcd.methods import CC, LWS, PRODEN, MajorityVote, Task


def belief(method, batch, among):
    p = method(batch).detach().softmax(1) * among
    return p / p.sum(1, keepdim=True)


def test_cc_is_the_probability_of_the_set():
    method, _, batch = built(CC)
    mass = (method(batch).softmax(1) * (CANDIDATES > 0)).sum(1)
    torch.testing.assert_close(method.loss(batch)["set"], -mass.log().mean())


def test_vote_drops_the_outvoted_class_and_shares_ties():
    method, _, batch = built(MajorityVote)
    targets = torch.tensor([[1, 1, 0], [0, 1, 0], [1, 0, 1]]).repeat(4, 1)
    assert method.loss(batch)["ce"] == candidate_cross_entropy(method(batch), targets)


def test_vote_can_break_ties_fairly():
    torch.manual_seed(0)
    winners = MajorityVote(Task(1, torch.tensor([[2.0, 1, 2]] * 400)), ties="random").winners
    first, outvoted, last = winners.sum(0).tolist()
    assert (winners.sum(1) == 1).all() and outvoted == 0 and abs(first - last) < 80


def test_proden_trains_on_stored_targets_and_refreshes_them_after_the_step():
    method, loader, batch = built(PRODEN)
    torch.testing.assert_close(
        method.loss(batch)["ce"], candidate_cross_entropy(method(batch), CANDIDATES)
    )
    train(method, loader, range(2))
    assert_distributions_on_candidates(method.targets)
    torch.testing.assert_close(method.targets, belief(method, batch, CANDIDATES > 0))


def test_lws_starts_uniform_and_refreshes_both_sides_after_the_step():
    method, loader, batch = built(LWS, leverage=1.5)
    expected = lws_loss(method(batch), CANDIDATES, torch.full((12, 3), 1 / 3), 1.5, logistic=True)
    torch.testing.assert_close(method.loss(batch)["lws"], expected)
    train(method, loader, range(2))
    expected = belief(method, batch, CANDIDATES > 0) + belief(method, batch, CANDIDATES == 0)
    torch.testing.assert_close(method.weights, expected)
