"""Classes, annotators and categories as people type them."""

import json
import random

import pandas as pd
import pytest
from command_line import refusal
from data_files import write
from hypothesis import given, strategies as st

from gpcd import resolve_votes
from gpcd.data import load_files, read_new_graphs
from gpcd.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MISSING = ["N/A", "n/a", "NA", "na", "NaN", "nan", "null", "NULL", "#N/A", "-", "--", "?", "."]
SLIPS = [
    str,
    str,
    str.upper,
    str.title,
    " {} ".format,
    "{}.".format,
    lambda s: s.replace(" ", "  "),
]
CLASSES, PEOPLE, COLOURS = ["cat", "sea lion"], ["ann", "bo", "cy lee"], ["dark red", "green"]


def tables(seed, typed):
    """The same items and votes, with or without slips of the pen."""
    facts, pen = random.Random(seed), random.Random(seed + 1)

    def cell(name):
        return name if not typed else pen.choice(SLIPS)(name) if name else pen.choice(MISSING)

    graphs = [(g, cell(facts.choice([*COLOURS, ""]) if g > 1 else COLOURS[g])) for g in range(18)]
    votes = [
        (g, cell(facts.choice([who] * 9 + [""])), cell(facts.choice([*CLASSES * 2, ""])))
        for g in range(18)
        for who in PEOPLE
    ]
    answers = [(g, cell(name)) for g, name in enumerate([*CLASSES, ""] * 2)]
    return {
        "graphs": pd.DataFrame(graphs, columns=["graph", "colour"]),
        "labels": pd.DataFrame(votes, columns=["graph", "annotator", "label"]),
        "truth": pd.DataFrame(answers[:3], columns=["graph", "label"]),
        "reviewed": pd.DataFrame(answers[3:], columns=["graph", "label"]),
    }


def saved(folder, frames):
    return write(folder, {f"{name}.csv": t.to_csv(index=False) for name, t in frames.items()})


def seen(data):
    parts = data.graphs.x, data.y, data.reviewed, data.votes.annotator, data.votes.label
    return [part.tolist() for part in (*parts, data.candidates)]


@given(st.integers(0, 10**6))
def test_a_typed_file_gives_the_result_of_a_clean_one(tmp_path_factory, seed):
    paths = [saved(tmp_path_factory.mktemp("d"), tables(seed, typed)) for typed in (False, True)]
    clean, typed = map(load_files, paths)
    assert clean.class_names == CLASSES and seen(typed) == seen(clean)
    for trained, path in ((clean, paths[1]), (typed, paths[0])):
        new = read_new_graphs(path, json.loads(json.dumps(trained.reader)))
        assert new.graphs.x.equal(clean.graphs.x)


@pytest.mark.parametrize("seed", range(3))
def test_so_does_a_table_of_votes_in_python(seed):
    clean, typed = (resolve_votes(tables(seed, typed)["labels"]) for typed in (False, True))
    typed.posteriors.columns = [" ".join(c.lower().strip(".").split()) for c in typed.posteriors]
    pd.testing.assert_frame_equal(typed.posteriors, clean.posteriors, check_like=True, atol=1e-4)
    assert len(typed.annotators) == len(PEOPLE)


def labelled(folder, labels, column="label", **options):
    frame = pd.DataFrame({"graph": range(6), "v": 0.5, "label": ["x", "y"] * 3})
    frame[column] = labels.split() * 2
    return load_files(saved(folder, {"graphs": frame}), **options)


@pytest.mark.parametrize(
    "labels, classes",
    [
        ("+ - ?", ["+", "-"]),
        ("-1 +1 1.0", ["-1", "+1"]),
        ("cat dog None", ["cat", "dog"]),
        ("cat|N/A dog Dog|dog", ["cat", "dog"]),
        ("Yes|no yes|No yes|no", ["no", "yes"]),
    ],
)
def test_labels_that_are_clear(tmp_path, labels, classes):
    assert labelled(tmp_path, labels).class_names == classes


@pytest.mark.parametrize(
    "labels, merged",
    [
        ("a A b", ["a", "b"]),
        ("Co CO Fe", ["Co", "Fe"]),
        ("7 07 8", ["7", "8"]),
        ("none mild severe", ["mild", "severe"]),
        ("NA EU APAC", ["EU", "APAC"]),
    ],
)
def test_doubtful_labels_stop_the_run_until_the_classes_are_listed(tmp_path, labels, merged):
    with pytest.raises(UserError, match=r"row \d: .* may be .*dataset\.classes="):
        labelled(tmp_path, labels)
    assert labelled(tmp_path, labels, classes=labels.split()).candidates.sum(0).tolist() == [2] * 3
    assert labelled(tmp_path, labels, classes=merged).class_names == merged
    votes = pd.DataFrame({"item": range(3), "label": labels.split()})
    with pytest.raises(UserError, match=r"add classes=\["):
        resolve_votes(votes)
    assert list(resolve_votes(votes, classes=merged).posteriors) == merged


def test_doubtful_categories_and_annotators_stop_the_run(tmp_path):
    with pytest.raises(UserError, match=r"'C', 'c' may be one category.*categorical=\[atom\]"):
        labelled(tmp_path, "c C N", "atom")
    assert labelled(tmp_path, "c C N", "atom", categorical=["atom"]).graphs.x.size(1) == 4
    rows = [(item, who, "xy"[item % 2]) for item in range(6) for who in ("Ann", "ann")]
    with pytest.raises(UserError, match="'Ann' and 'ann' may be one person or two"):
        resolve_votes(pd.DataFrame(rows, columns=["item", "annotator", "label"]))


@pytest.mark.parametrize("cell, fault", [("", "is blank"), ("N/A", "is blank"), ("r", "has only")])
def test_a_column_without_any_known_category_stops_a_prediction(tmp_path, cell, fault):
    reader = labelled(tmp_path, "red blue red", "colour").reader
    new = saved(
        tmp_path / "new", {"graphs": pd.DataFrame({"graph": range(12), "v": 1, "colour": cell})}
    )
    with pytest.raises(UserError, match=rf"'colour' {fault}.*ignore=\[colour\]"):
        read_new_graphs(new, reader)
    assert read_new_graphs(new, reader, ignore=["colour"]).graphs.x[0].tolist() == [0, 0, 1]


def test_a_few_blanks_are_fine_where_training_had_many(tmp_path):
    reader = labelled(tmp_path, "red N/A N/A", "colour").reader
    new = saved(
        tmp_path / "new", {"graphs": pd.DataFrame({"graph": [1, 2], "v": [1, 2], "colour": ""})}
    )
    assert read_new_graphs(new, reader).graphs.x.tolist() == [[0, 1], [0, 2]]


def test_full_width_letters_and_digits_are_the_usual_ones():
    votes = {
        "graph": [1, 2, 3],
        "annotator": ["bob", "ｂｏｂ", "bob"],
        "label": ["10", "１０", "20"],
    }
    posteriors, annotators, _ = resolve_votes(pd.DataFrame(votes))
    assert len(posteriors.columns) == 2 and annotators.annotator.tolist() == ["bob"]


def test_votes_without_an_id_make_no_item(tmp_path):
    votes = pd.DataFrame({"graph": ["1", "#N/A", "2"], "label": ["a", "b", "b"]})
    with pytest.raises(UserError, match="'#N/A'"):
        resolve_votes(votes)
    votes.to_csv(file := tmp_path / "votes.csv", index=False)
    assert "names no item" in refusal("resolve", f"votes={file}", f"out={tmp_path / 'round'}")
