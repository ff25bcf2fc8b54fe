import pytest
from fake_runs import cells_of, fake, lines_of, sheet_of

from gpcd.errors import UserError
from gpcd.reporting.tables.cells import holm
from gpcd.reporting.tables.ranks import Ranking


def notes_of(root, **view):
    return "\n".join(sheet_of(root, **view).notes)


def tuned(trials, lr, own_split=True):
    tuning = {"trials": trials, "keys": ["trainer.lr"], "own_split": own_split}
    return {"trainer.lr": lr, "tuned": tuning}


@pytest.mark.parametrize(
    ("change", "more", "aspect"),
    [
        ({"recipe": "plus"}, {}, "recipe"),
        ({"encoder.name": "gin"}, {}, "encoder"),
        ({"committee.name": "auto"}, {}, "committee"),
        ({"knowledge.prior": [1, 2]}, {}, "knowledge"),
        ({"trainer.epochs": 99}, {}, "budget"),
        (tuned(5, 0.1), {}, "budget"),
        ({}, {"first": 1}, "seeds"),
        ({}, {"data": {"digest": "other"}}, "data"),
    ],
)
def test_a_cell_on_unequal_terms_is_marked_or_refused(tmp_path, change, more, aspect):
    for method in ("cc", "gpcd"):
        fake(tmp_path, method, [0.5, 0.6])
    assert "†" not in notes_of(tmp_path, strict=True)
    fake(tmp_path, "arma", [0.9, 0.8], change, **more)
    assert [row[:4] for row, (cell,) in cells_of(tmp_path).items() if "†" in cell] == ["arma"]
    assert f"† in {aspect}: arma" in notes_of(tmp_path)
    with pytest.raises(UserError, match=f"arma.* differs in {aspect}"):
        sheet_of(tmp_path, strict=True)


def test_tuned_settings_may_vary_within_a_cell_and_a_borrowed_one_is_noted(tmp_path):
    fake(tmp_path, "cc", [0.5], tuned(8, 0.1))
    fake(tmp_path, "cc", [0.7], tuned(8, 0.2, own_split=False), first=1)
    assert cells_of(tmp_path) == {"cc": ["60.00 ± 14.14 (2)"]}
    assert "tuned in 8 trials, for 1 runs on another split" in notes_of(tmp_path)
    fake(tmp_path, "cc", [0.1, 0.1])
    assert list(cells_of(tmp_path)) == ["cc", "cc, tuned"]


def test_folds_are_pooled_and_paired_like_seeds(tmp_path):
    for fold, score in enumerate([0.5, 0.6, 0.7]):
        split = {"split.folds": 3, "split.fold": fold}
        fake(tmp_path, "cc", [score], split, data={"digest": str(fold)})
        fake(tmp_path, "arma", [score - 0.01 - fold / 1000], split, data={"digest": str(fold)})
    assert cells_of(tmp_path) == {"arma": ["58.90 ± 9.90 (3) ↓"], "cc": ["60.00 ± 10.00 (3)"]}
    assert sheet_of(tmp_path).header[1] == "mine, random, 3 folds"
    assert "seeds 0 with folds 0 to 2" in notes_of(tmp_path)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_more_comparisons_need_more_evidence(tmp_path):
    fake(tmp_path, "gpcd", [0.70, 0.70, 0.70])
    fake(tmp_path, "cc", [0.67, 0.66, 0.65])
    assert cells_of(tmp_path)["cc"][0].endswith("↓")
    for method in ("arma", "vote"):
        fake(tmp_path, method, [0.8, 0.5, 0.6])
    assert cells_of(tmp_path)["cc"][0].endswith("≈")
    line = lines_of(tmp_path, details=True)["cc"]
    assert float(line["p_holm"]) == pytest.approx(3 * float(line["p"]), rel=1e-4)
    assert "p_holm" not in lines_of(tmp_path)["cc"]


def test_a_lower_error_is_better(tmp_path):
    for method, error in (("arma", 0.2), ("cc", 0.1)):
        resolved = {"resolved_training_labels": {"calibration_error": error}, "test_auc": error}
        fake(tmp_path, method, [0.5], more=resolved)
    rows = sheet_of(tmp_path, metric="resolved_calibration_error").rows
    assert [(row[1].text, row[1].style) for row in rows] == [("20.00", "plain"), ("10.00", "best")]
    assert [row[1].style for row in sheet_of(tmp_path, metric="auc").rows] == ["best", "plain"]


def test_the_critical_difference_is_demsars():
    """His example has 4 methods on 14 data sets, and a critical difference of 1.25."""
    ranking = Ranking.of({name: [4 - place] * 14 for place, name in enumerate("abcd")})
    assert ranking.critical == pytest.approx(1.25, abs=0.005)
    assert ranking.ties() == [(1, 2), (2, 3), (3, 4)]


def test_mean_ranks_are_of_the_rows_that_have_every_column(tmp_path):
    scores = {"arma": [0.5, 0.7], "cc": [0.6, 0.7], "gpcd": [0.9]}
    for method, own in scores.items():
        for name, score in zip("ab", own, strict=False):
            fake(tmp_path / "runs", method, [score], {"dataset.name": name})
    cells = cells_of(tmp_path, ranks=str(tmp_path / "cd"))
    assert {row: own[-1] for row, own in cells.items()} == {
        "arma": "1.75",
        "cc": "1.25",
        "gpcd": "",
    }
    assert (tmp_path / "cd.pdf").read_bytes().startswith(b"%PDF")
