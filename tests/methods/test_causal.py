"""DIR, CIGA and DisC."""

import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from method_cases import CANDIDATES, built, moved_by
from torch_geometric.nn import GCN, GIN, GraphSAGE

from gpcd.methods import CIGA, DIR, DisC
from gpcd.methods.ciga import hinge
from gpcd.methods.dir import interventional_risk
from gpcd.methods.disc import difficulty, generalised_cross_entropy
from gpcd.nn import ResidualEncoder

ENCODERS = {"selector.encoder", "selector.scorer", "network.encoder"}


@pytest.mark.parametrize("method_class", [DIR, CIGA, DisC])
@pytest.mark.parametrize("encoder", [None, GCN, GIN, GraphSAGE])
def test_the_edge_scorer_learns_through_any_encoder(method_class, encoder):
    make = encoder and partial(encoder, hidden_channels=8, num_layers=2)
    method, _, batch = built(method_class, encoder=make)
    assert moved_by(method(batch).square().sum(), method) & {"selector.scorer", "edge_scorer"}


@pytest.mark.parametrize("method_class", [DIR, CIGA])
def test_the_remainder_leaves_no_trace_in_the_batch_norms(method_class):
    make = partial(ResidualEncoder, widths=(8, 8))
    (trained, _, batch), (predicted, _, _) = (built(method_class, encoder=make) for _ in range(2))
    for _ in range(2):
        trained.loss(batch)
        predicted(batch)
    means = [m.network.encoder.layers[0].norm.running_mean for m in (trained, predicted)]
    assert means[0].any() and means[0].equal(means[1])


def test_dir_pairs_every_rationale_with_every_remainder():
    torch.manual_seed(0)
    c, u, y = torch.randn(4, 3), torch.randn(4, 3), torch.tensor([0, 2, 1, 2])
    losses = torch.tensor(
        [[F.cross_entropy(c[i] * u[j].sigmoid(), y[i]) for j in range(4)] for i in range(4)]
    )
    risk = interventional_risk(c, u, torch.eye(3)[y])
    torch.testing.assert_close(risk, (losses.mean(), losses.var(1).mean()))
    assert interventional_risk(c, u[:1].repeat(4, 1), torch.eye(3)[y])[1] < 1e-12
    assert interventional_risk(c[:1], u[:1], torch.eye(3)[:1])[1] == 0


def test_dir_keeps_the_remainders_head_apart():
    method, loader, batch = built(DIR)
    method.start_epoch(5, loader)
    terms = method.loss(batch)
    assert moved_by(terms["remainder"], method) == {"remainder_head"}
    for name in ("ce", "risk", "variance"):
        assert moved_by(terms[name], method) == {*ENCODERS, "network.head"}


@pytest.mark.parametrize("epochs", [10, 100])
def test_dirs_weight_grows_over_the_whole_training(epochs):
    method, loader, batch = built(DIR, epochs=epochs)
    method.start_epoch(0, loader)
    assert method.loss(batch)["risk"] == 0
    method.start_epoch(epochs // 2, loader)
    assert method.current_weight == pytest.approx(2 * 0.5**1.6)


def test_the_hinge_averages_the_remainders_that_do_worse():
    assert hinge(torch.tensor([1.0, 2, 5]), torch.tensor([3.0, 1, 4])) == 3.5
    assert hinge(torch.tensor([1.0, 2]), torch.tensor([1.0, 3])) == 0


def test_ciga_versions_differ_in_what_the_hinge_trains():
    v1, _, batch = built(CIGA, hinge_weight=0)
    assert v1.loss(batch).keys() == {"ce", "contrast"}
    v2, _, _ = built(CIGA)
    assert moved_by(v2.loss(batch)["hinge"], v2) == {*ENCODERS, "remainder_head"}
    released, _, _ = built(CIGA, detach_remainder=True)
    assert moved_by(released.loss(batch)["hinge"], released) == {"remainder_head"}


def test_ciga_contrasts_centred_subgraphs_by_their_chance_of_one_class():
    method, _, batch = built(CIGA, classifier_input="features")
    split, shares = method.selector(batch), CANDIDATES / CANDIDATES.sum(1, keepdim=True)
    subgraphs = split.rationale(split.h - split.h.mean(0))
    z, losses = F.normalize(subgraphs.pool(subgraphs.x, "sum")), []
    for i in range(12):
        others = torch.arange(12) != i
        chance = shares[others] @ shares[i]
        losses.append(-(z[others] @ z[i]).log_softmax(0) @ chance / chance.sum())
    torch.testing.assert_close(method.loss(batch)["contrast"], 8 * torch.stack(losses).mean())


def test_discs_masks_sum_to_one():
    method, _, batch = built(DisC)
    causal, bias = method.branches(batch)
    torch.testing.assert_close(causal.x + bias.x, batch.x)
    torch.testing.assert_close(causal.edge_mask, 1 - bias.edge_mask)


def test_each_head_of_disc_trains_its_own_branch():
    method, _, batch = built(DisC)
    terms, masks = method.loss(batch), {"masker", "node_scorer", "edge_scorer"}
    assert moved_by(terms["causal"], method) == {*masks, "network.encoder", "network.head"}
    assert moved_by(terms["bias"], method) == {*masks, "bias_encoder", "bias_head"}


def test_disc_stresses_the_graphs_on_which_the_shortcut_fails():
    weights = difficulty(torch.tensor([1.0, 1, 0]), torch.tensor([3.0, 0, 0], requires_grad=True))
    assert weights.tolist() == [0.75, 0, 0] and not weights.requires_grad


def test_generalised_cross_entropy_has_the_gradient_of_one_minus_a_power():
    logits, candidates = torch.tensor([[0.5, 0.3, 0.2]]).log().requires_grad_(), CANDIDATES[:1]
    value = generalised_cross_entropy(logits, candidates, 0.7)
    assert value.item() == pytest.approx(-0.35 * sum(p**0.7 * math.log(p) for p in (0.5, 0.3)))
    power = (1 - logits.softmax(1)[0, :2] ** 0.7).mean()
    torch.testing.assert_close(*(torch.autograd.grad(v, logits) for v in (value, power)))


def test_disc_swaps_from_halfway_and_an_identity_swap_repeats_the_loss(monkeypatch):
    method, loader, batch = built(DisC)
    method.start_epoch(4, loader)
    plain = sum(method.loss(batch).values())
    method.start_epoch(5, loader)
    assert method.min_epochs == 5
    assert not torch.isclose(method.loss(batch)["swap"], 10 * plain)
    monkeypatch.setattr(torch, "randperm", torch.arange)
    torch.testing.assert_close(method.loss(batch)["swap"], 10 * plain)
