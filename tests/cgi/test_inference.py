import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from cgi_graphs import CLASSES, evidence, noisy_graph, train, trained
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from gpcd.cgi import (
    GCN,
    CausalInference,
    CGIError,
    CGIWarning,
    Evidence,
    StackedChooser,
    Trusted,
    intervene,
)

CHOOSERS = ["stacked", "svm", RandomForestClassifier(3)]


@pytest.fixture
def data():
    return noisy_graph()


def fitted(data, chooser="stacked", **settings):
    inference = CausalInference(
        trained(), chooser, samples=10, **{"assessment_folds": 0} | settings
    )
    return inference.fit(data, data.val_mask, data.train_mask)


def accuracy(labels, data):
    return float((labels == data.y)[data.test_mask].float().mean())


def test_the_default_beats_both_predictions_and_foresees_it(data):
    inference = CausalInference(trained()).fit(data, data.val_mask)
    result = inference.predict(data)
    rivals = (result.original_labels, result.isolated_labels)
    assert accuracy(result.labels, data) > max(accuracy(labels, data) for labels in rivals) + 0.02
    assert inference.assessment_.verdict == "helps"
    assert result.fallback is None


@pytest.mark.parametrize(("informative", "verdict"), [(True, "helps"), (False, "unclear")])
def test_only_an_informative_intervention_beats_the_control(informative, verdict, data):
    isolated = 4 * torch.eye(CLASSES)[data.y] if informative else evidence().isolated.flip(0).log()
    given = Evidence.from_predictions(evidence().original.log(), isolated)
    found, control = (
        CausalInference(given, chooser).fit(data, data.val_mask, data.train_mask).assessment_
        for chooser in ("stacked", StackedChooser(intervention=False))
    )
    assert found.verdict == "helps"
    assert found.over_control.verdict == verdict
    assert found.over_control.gain == pytest.approx(found.gain - control.gain)
    assert control.over_control is None


def test_another_model_is_refused_on_the_fitted_graph(data, tmp_path):
    fitted(data).save(tmp_path / "saved")
    with pytest.raises(CGIError, match="not the model that CGI was fitted to"):
        CausalInference.load(tmp_path / "saved", lambda *graph: -trained()(*graph)).predict(data)
    data.edge_index = data.edge_index[:, ::3]
    result = CausalInference.load(tmp_path / "saved", trained()).predict(data)
    assert (result.original_labels != evidence().original.argmax(1)).float().mean() > 0.1


def test_the_result_describes_each_node(data):
    result = fitted(data).predict(data)
    torch.testing.assert_close(result.original, trained()(data.x, data.edge_index).softmax(1))
    torch.testing.assert_close(result.effect, evidence().original - evidence().isolated)
    nodes, z, zs = torch.arange(450), result.original_labels, result.isolated_labels
    torch.testing.assert_close(result.uncertainty, evidence().variance[nodes, z])
    assert torch.equal(result.trusted == Trusted.ORIGINAL, result.labels == z)
    assert torch.equal(result.trusted == Trusted.ISOLATED, (result.labels == zs) & (z != zs))
    assert torch.equal(result.ensemble_labels[z == zs], z[z == zs])


def test_the_published_chooser_picks_one_of_the_two(data):
    trusted = fitted(data, "svm").predict(data).trusted[data.test_mask]
    assert set(trusted.tolist()) == {Trusted.ORIGINAL, Trusted.ISOLATED}


@pytest.mark.parametrize("chooser", CHOOSERS)
def test_given_labels_are_kept_and_the_others_have_probabilities(chooser, data):
    result, given = fitted(data, chooser).predict(data), data.val_mask | data.train_mask
    assert result.labels[given].equal(data.y[given])
    assert not result.original_labels[given].equal(data.y[given])
    assert result.probabilities.argmax(1).equal(result.labels)
    torch.testing.assert_close(result.probabilities.sum(1), torch.ones(len(given)))
    assert result.probabilities[~given].amax(1).min() < 0.9


def test_loading_refuses_other_weights(data, tmp_path):
    model = GCN(data.x.size(1), 3).eval()
    CausalInference(model, samples=2).fit(data, data.val_mask).save(tmp_path / "cgi.npz")
    CausalInference.load(tmp_path / "cgi.npz", model.double())
    with pytest.raises(CGIError, match="its weights differ"):
        CausalInference.load(tmp_path / "cgi.npz", GCN(data.x.size(1), 3))


@pytest.mark.parametrize("chooser", CHOOSERS)
def test_other_labels_are_never_read(chooser, data):
    other, state = data.clone(), repr(np.random.get_state())
    other.y[data.test_mask] = torch.randint(-5, 99, (int(data.test_mask.sum()),))
    first, second = fitted(data, chooser), fitted(other, chooser)
    other.y = None
    assert torch.equal(first.predict(data).labels, second.predict(other).labels)
    assert torch.equal(first.transition_, second.transition_)
    assert repr(np.random.get_state()) == state


def test_precomputed_predictions_and_node_lists_give_the_same_result(data):
    nodes = [mask.nonzero().flatten().tolist() for mask in (data.val_mask, data.train_mask)]
    expected = fitted(data).predict(data).labels
    data.y = data.y[:, None].float()
    assert torch.equal(CausalInference(evidence()).fit(data, *nodes).predict(data).labels, expected)


@pytest.mark.parametrize("chooser", CHOOSERS)
def test_with_too_few_disagreements_the_original_stays(chooser, data, tmp_path):
    with pytest.warns(CGIWarning, match="keeps the original prediction: .*only"):
        inference = CausalInference(evidence(), chooser).fit(data, [0, 1, 2, 3])
    inference.save(tmp_path / "saved")
    own = None if isinstance(chooser, str) else chooser
    result = CausalInference.load(tmp_path / "saved", evidence(), own).predict(data)
    assert torch.equal(result.labels, result.original_labels)
    assert "Hold out more" in result.fallback
    assert inference.assessment_.verdict == "unclear"


def test_random_labels_promise_no_gain(data):
    data.y = torch.randint(CLASSES, (450,), generator=torch.Generator().manual_seed(0))
    assert CausalInference(evidence()).fit(data, range(450)).assessment_.verdict == "unclear"


def test_on_other_nodes_the_fitted_labels_are_not_used(data):
    inference, other = fitted(data), noisy_graph(seed=1)
    with pytest.raises(CGIError, match="not those that were fitted"):
        inference.predict(other)
    blind = inference.predict(other, known_mask=[]).labels
    informed = inference.predict(other, known_mask=~other.test_mask)
    assert not torch.equal(informed.labels, blind)
    assert accuracy(informed.labels, other) > accuracy(informed.original_labels, other)


def test_sparse_features_give_the_same_labels(data):
    expected = fitted(data).predict(data).labels
    data.x = data.x.to_sparse()
    assert torch.equal(fitted(data).predict(data).labels, expected)


def test_cross_fitting_learns_each_node_from_a_model_that_never_saw_it(data):
    labelled, masks, learned = ~data.test_mask, [], []

    def spy(graph, mask):
        assert torch.equal(graph.y >= 0, mask)
        masks.append(mask)
        return train(graph, mask)

    class Spy(StackedChooser):
        def inputs(self, context, nodes):
            learned.append((nodes, context.evidence, masks[-1]))
            return super().inputs(context, nodes)

    inference = CausalInference.cross_fit(spy, data, labelled, folds=2, chooser=Spy(), samples=5)
    assert len(masks) == 3
    assert torch.equal(masks[0], labelled)
    assert sorted(np.concatenate([n for n, *_ in learned])) == np.flatnonzero(labelled).tolist()
    for nodes, found, mask in learned:
        assert not mask[nodes].any()
        assert torch.equal(found.original, intervene(train(data, mask), data, 0).original)
    assert torch.equal(inference.model.first.weight, train(data, labelled).first.weight)
    result = inference.predict(data)
    assert accuracy(result.labels, data) > accuracy(result.original_labels, data) + 0.02


@pytest.mark.parametrize("chooser", [*CHOOSERS, StackedChooser(3.0, class_similarity=False)])
def test_saving_and_loading_keeps_every_prediction(chooser, data, tmp_path):
    inference, path = fitted(data, chooser, seed=5, assessment_folds=2), tmp_path / "a" / "saved"
    inference.save(path)
    own = chooser if isinstance(chooser, RandomForestClassifier) else None
    loaded = CausalInference.load(path, trained(), own)
    torch.testing.assert_close(vars(loaded.predict(data)), vars(inference.predict(data)))
    assert loaded.assessment_ == inference.assessment_
    assert [file.name for file in path.parent.iterdir()] == ["saved"]


def test_a_file_of_version_2_opens_without_the_control(data, tmp_path):
    inference = fitted(data, assessment_folds=2)
    inference.save(tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as stored:
        arrays = {name: stored[name] for name in stored if name != "original"}
    header = json.loads(arrays.pop("header").item()) | {"format_version": 2}
    del header["edges"], header["options"]["intervention"], header["assessment"]["over_control"]
    np.savez(tmp_path / "old.npz", header=json.dumps(header), **arrays)
    CausalInference.load(tmp_path / "old.npz", trained()).save(tmp_path / "again.npz")
    loaded = CausalInference.load(tmp_path / "again.npz", trained())
    assert torch.equal(loaded.predict(data).labels, inference.predict(data).labels)
    assert loaded.assessment_ == replace(inference.assessment_, over_control=None)


def test_loading_needs_the_classifier_that_was_fitted(data, tmp_path):
    fitted(data, RandomForestClassifier(9)).save(tmp_path / "saved")
    with pytest.raises(CGIError, match="fitted with RandomForestClassifier"):
        CausalInference.load(tmp_path / "saved", trained())
    with pytest.raises(CGIError, match="does not repeat the saved choices"):
        CausalInference.load(tmp_path / "saved", trained(), LogisticRegression())


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], dtype=object))
    np.savez(tmp_path / "newer.npz", header=json.dumps({"format_version": 99}))
    np.savez(tmp_path / "partial.npz", header=json.dumps({"format_version": 1}))
    (tmp_path / "text.npz").write_text("hello")
    messages = {"newer": "format version 99", "absent": "Cannot read"}
    for name in ("pickled", "newer", "partial", "text", "absent"):
        with pytest.raises(CGIError, match=messages.get(name, "damaged")):
            CausalInference.load(tmp_path / f"{name}.npz", trained())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d: CausalInference(d.x), "Evidence.from_predictions"),
        (lambda d: CausalInference(trained(), "forest"), "'forest' is not known"),
        (lambda d: CausalInference(trained(), LogisticRegression), "an instance"),
        (lambda d: CausalInference(trained(), drop_rate=15), "drop_rate"),
        (lambda d: CausalInference(trained(), samples=-1), "samples"),
        (lambda d: CausalInference(trained()).predict(d), "not fitted"),
        (lambda d: CausalInference(trained()).fit(d, []), "mask is empty"),
        (lambda d: CausalInference(trained()).fit(d, d.val_mask[:9]), "has 450 nodes"),
        (lambda d: CausalInference(trained()).fit(d, d.val_mask.long()), "with .bool"),
        (lambda d: CausalInference(trained()).fit(d, [450]), "outside 0 to 449"),
        (lambda d: CausalInference(trained()).fit(d, [1, 2], [2]), "1 nodes are in both"),
        (lambda d: CausalInference(evidence()).fit(noisy_graph(30), [1]), r"\[450, 3\]"),
        (lambda d: fitted(d.update({"y": d.y - 1})), "has the label -1"),
        (lambda d: fitted(d.update({"y": d.y + 1})), "not one of 0 to 2"),
        (lambda d: fitted(d.update({"edge_index": d.edge_index + 1})), "ids from 1 to 450"),
        (lambda d: fitted(d.update({"edge_weight": torch.ones(2)})), "one weight per edge"),
        (lambda d: CausalInference.cross_fit(train, d, [1, 2], folds=3), "the 2 labels"),
        (lambda d: Evidence.from_predictions(d.x, d.x[:5]), r"not \[450, 8\]"),
    ],
)
def test_mistakes_are_named(mistake, message, data):
    with pytest.raises(CGIError, match=message):
        mistake(data)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_on_cuda(data):
    data, state = data.to("cuda"), torch.cuda.get_rng_state()
    result = CausalInference.cross_fit(train, data, ~data.test_mask, samples=5).predict(data)
    assert result.labels.is_cuda
    assert accuracy(result.labels, data) > accuracy(result.original_labels, data)
    assert torch.equal(torch.cuda.get_rng_state(), state)


def test_in_a_checkout_cgi_and_gpcd_cgi_are_the_same_modules():
    code = (
        "import sys, cgi, cgi.choice, gpcd.cgi\n"
        "assert cgi is gpcd.cgi and cgi.choice.ChoiceModel is gpcd.cgi.ChoiceModel\n"
        "assert not {'hydra', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
