import numpy as np
import pandas as pd
import pytest
from crowds import MIXED, crowd, opinion, table_of

from gpcd import resolve_votes
from gpcd.data.frames import read_labels
from gpcd.errors import UserError
from gpcd.labels.annotators import fit_annotators

Y, VOTES = crowd(MIXED, items=200, each=4)
IDS, CLASSES = [f"g{n:03}" for n in range(200)], ["cat", "dog", "eel"]
TABLE = table_of(VOTES, IDS, CLASSES)


def test_a_table_gives_the_posteriors_of_its_votes():
    posteriors, annotators, _ = resolve_votes(TABLE.sample(frac=1, random_state=0))
    assert list(posteriors.index) == IDS and list(posteriors) == CLASSES
    assert np.allclose(posteriors, fit_annotators(VOTES, 200, 3).posterior, atol=1e-4)
    assert set(annotators.annotator[annotators.flag != ""]) == {"guesser", "constant"}
    renamed = TABLE.rename(columns={"graph": "task", "annotator": "worker"})
    assert np.allclose(resolve_votes(renamed).posteriors, posteriors, atol=1e-4)


def test_probabilities_are_matched_by_name_or_by_position():
    chances = opinion(Y).softmax(1)
    expected = fit_annotators(VOTES, 200, 3, log_prior=(chances + 0.01 / 3).log()).posterior
    named = pd.DataFrame(chances.numpy(), IDS, CLASSES).iloc[::-1, ::-1]
    for classes in (None, CLASSES):
        found = resolve_votes(TABLE, named, classes=classes).posteriors
        assert np.allclose(found.loc[IDS, CLASSES], expected, atol=1e-3)
    numbered = table_of(VOTES, range(200), CLASSES)
    assert np.allclose(resolve_votes(numbered, chances).posteriors, expected, atol=1e-3)


def test_answers_are_final():
    found = resolve_votes(TABLE, reviewed={"g003": "eel", "g004": "fox", "g005": None}).posteriors
    assert found.loc["g003", "eel"] == found.loc["g004", "fox"] == 1 > found.loc["g005"].max()


def test_gaps_lists_and_whole_floats_are_read_as_meant():
    table = pd.DataFrame(
        {"graph": [0, 1, 1, 2], "label": [1.0, np.nan, [0, "1"], 0], "annotator": [7, 7, 8, None]}
    )
    votes = read_labels(range(3), table, classes=["0", "1"])[1].votes
    assert votes.item.tolist() == [0, 1, 1, 2] and votes.label.tolist() == [1, 0, 1, 0]
    assert votes.annotator.tolist() == [0, 1, 1, -1] and votes.annotators == ["7", "8"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: read_labels(IDS[:1], TABLE, classes=CLASSES),
            "votes, row 4: there is no graph 'g001'",
        ),
        (lambda: resolve_votes(TABLE, classes=CLASSES[:2]), "row 0: 'eel' is not in `classes`"),
        (lambda: resolve_votes(TABLE.drop(columns="label")), "needs a label column"),
        (lambda: resolve_votes(TABLE[:0]), "no votes"),
        (lambda: resolve_votes(TABLE.to_numpy()), "DataFrame, not a ndarray"),
        (
            lambda: resolve_votes(TABLE, pd.DataFrame(0.5, IDS, CLASSES[:2]), classes=CLASSES),
            "a column for each",
        ),
        (lambda: resolve_votes(TABLE, pd.DataFrame(1, IDS, CLASSES)), "sum to 1"),
        (lambda: resolve_votes(TABLE, reviewed={"nobody": "cat"}), "reviewed, row 0.* 'nobody'"),
        (
            lambda: resolve_votes(TABLE, reviewed=pd.Series(["cat", "dog"], ["g001"] * 2)),
            "'g001' has another label",
        ),
    ],
)
def test_faults_are_named(call, message):
    with pytest.raises(UserError, match=message):
        call()
