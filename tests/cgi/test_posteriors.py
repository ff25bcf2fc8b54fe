"""CGI and the built-in models without clean labels."""

import numpy as np
import pytest
import torch
from cgi_graphs import CLASSES, evidence, noisy_graph

from gpcd.cgi import APPNP, CausalInference, CGIError, StackedChooser, train_model


def fitted(data, chooser="stacked", **given):
    return CausalInference(evidence(), chooser).fit(data, data.val_mask, data.train_mask, **given)


def unlabelled():
    data = noisy_graph()
    y, data.y = data.y, None
    return data, y, torch.eye(CLASSES)[y] * ~data.test_mask[:, None]


@pytest.mark.parametrize("chooser", ["stacked", "svm"])
def test_certain_posteriors_are_labels(chooser):
    data, _, certain = unlabelled()
    soft, hard = fitted(data, chooser, posteriors=certain), fitted(noisy_graph(), chooser)
    assert torch.equal(soft.predict(data).labels, hard.predict(data).labels)
    assert soft.assessment_ == hard.assessment_


def test_the_chooser_learns_from_doubtful_posteriors_and_is_stored(tmp_path):
    data, y, certain = unlabelled()
    data.candidates = (certain + torch.eye(CLASSES)[(y + 1 + torch.arange(450) % 2) % CLASSES]) * (
        ~data.test_mask[:, None]
    )
    cgi = fitted(data, posteriors=certain + 0.2 * data.candidates)
    found = cgi.predict(data)
    hits = [(labels == y)[data.test_mask].sum() for labels in (found.labels, found.original_labels)]
    assert hits[0] > hits[1]
    # The likeliest class is the true one here too, but there is next to nothing to learn.
    vague = fitted(data, posteriors=1 + certain / 1000)
    assert np.abs(vague.chooser_.coefficients_).max() < 0.05
    cgi.save(tmp_path / "cgi.npz")
    again = CausalInference.load(tmp_path / "cgi.npz", evidence())
    assert torch.equal(again.predict(data).labels, found.labels)


def test_with_candidates_no_posterior_reaches_a_neighbour():
    data, _, data.candidates = unlabelled()
    seen = []

    class Watching(StackedChooser):
        def fit(self, examples, seed):
            seen.append(examples.inputs)
            super().fit(examples, seed)

    for posteriors in (data.candidates, data.candidates.roll(1, 1)):
        CausalInference(evidence(), Watching(), assessment_folds=0).fit(
            data, data.val_mask, data.train_mask, posteriors=posteriors
        )
    np.testing.assert_array_equal(*seen)


def test_a_model_trains_on_certain_rows_as_on_labels():
    data, _, certain = unlabelled()

    def logits(graph, **given):
        model = train_model(lambda: APPNP(8, CLASSES, 4), graph, data.train_mask, epochs=5, **given)
        return model(data.x, data.edge_index)

    torch.testing.assert_close(logits(data, posteriors=certain), logits(noisy_graph()))


def test_bad_posteriors_are_named():
    data, _, certain = unlabelled()
    with pytest.raises(CGIError, match=r"posteriors has shape \[450, 2\], not \[450, 3\]"):
        fitted(data, posteriors=certain[:, :2])
    with pytest.raises(CGIError, match="and not all 0"):
        fitted(data, posteriors=certain * data.train_mask[:, None])
