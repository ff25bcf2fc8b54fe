import os
from unittest import mock

import pytest
import torch
from command_line import command, refusal
from matplotlib.text import Text
from worded import BROKEN, FORMULA, SCRIPT, train

from gpcd.data.text.lexicon import sentiment_words
from gpcd.explain import NodeEvidence
from gpcd.reporting.figures import style as plots
from gpcd.reporting.figures.series import by_data, by_method
from gpcd.reporting.inspection.finished import finished_runs
from gpcd.reporting.papers import model_figures
from gpcd.reporting.papers.model_figures import focus_rates

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for overrides in (
        "method=gpcd oracle=curves",
        "method=gpcd",
        "method=gpcd seed=1",
        "method=gpcd_no_lambda",
        "method=arma",
        "method=arma oracle=prune",
        "method=supervised",
    ):
        train(*overrides.split(), f"runs={root / 'text'}")
    train("method=gpcd", "+dataset.text=false", f"runs={root / 'drawn'}")
    return root


def draw(folder, out, *overrides):
    """The figure that the command wrote, and its texts."""
    with mock.patch.object(plots, "save", wraps=plots.save) as save:
        assert command("figure", f"runs={folder}", f"out={out}", "device=cpu", *overrides) == 0
    figure, stem = save.call_args.args
    assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
    return figure, [text.get_text().replace("\n", " ") for text in texts]


def records(runs, method, oracle=None):
    found = [(run, run["config"]) for run in finished_runs([runs / "text"])]
    return [run for run, own in found if (own["method"]["name"], own["oracle"]) == (method, oracle)]


def test_figure_1_has_a_bar_for_each_condition(runs, tmp_path):
    figure, texts = draw(runs, tmp_path, "figure=1")
    own = records(runs, "arma") + records(runs, "arma", "prune") + records(runs, "supervised")
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == pytest.approx([100 * run["test_accuracy"] for run in own])
    assert "Candidates, pruned graphs (oracle)" in texts


@pytest.mark.parametrize(("number", "part"), [(3, "Validation"), (9, "Training"), (10, "Test")])
def test_words_are_drawn_as_they_are_spelt(runs, tmp_path, number, part):
    _, texts = draw(runs / "text", tmp_path, f"figure={number}", "count=3")
    assert {SCRIPT, FORMULA, BROKEN} <= set(texts)
    assert sum(text.startswith("Graph ") for text in texts) == 3
    assert any(text.startswith(f"{part} graphs") for text in texts)


def test_another_draw_shows_other_graphs(runs, tmp_path):
    def shown(*more):
        _, texts = draw(runs / "text", tmp_path, "figure=9", "count=3", *more)
        return [text for text in texts if text.startswith("Graph ")]

    assert shown() == shown("draw=0") != shown("draw=1")


def test_other_graphs_are_drawn_and_new_ones_too(runs, tmp_path):
    figure, texts = draw(runs / "drawn", tmp_path, "figure=10", "count=2")
    assert len(figure.axes) == 2 and any("black ring" in text for text in texts)
    (new := tmp_path / "new").mkdir()
    (new / "edges.csv").write_text("graph,source,target\ng,$a$,b\n")
    rows = [f"g,{node},1,0,0,0,0,0" for node in ("$a$", "b", "c")]
    (new / "nodes.csv").write_text("\n".join(["graph,node,s,t,u,v,w,z", *rows]))
    figure, texts = draw(runs / "drawn", tmp_path, "figure=3", f"input={new}")
    assert len(figure.axes[0].patches) == 3 and "$a$" in texts


def test_figure_4_names_its_chance_rate_and_any_saliency(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(model_figures, "sentiment_words", lambda: {"good"})
    _, texts = draw(runs / "text", tmp_path, "figure=4", "method=gpcd,supervised", "seed=0")
    assert {"GPCD", "supervised (saliency)"} <= set(texts)
    assert any(text.startswith("a random word: ") for text in texts)


def test_focus_rates_by_hand():
    scores = torch.tensor([[0.1, 0], [-0.5, 0.2], [0.6, 0], [0.3, 0], [0.3, 0], [1, 0]])
    evidence = NodeEvidence(
        scores, scores[:, 0], torch.ones(3, 2), torch.tensor([0, 3, 5, 6]), "auto"
    )
    rates = focus_rates(evidence, ["a", "Bad", "day", "good", "tie", "none"], {"bad", "good"})
    assert rates == pytest.approx([(1 + 1 / 2) / 3, (1 / 3 + 1 / 2) / 3, 2 / 3])


@pytest.mark.skipif("GPCD_MIRROR" not in os.environ, reason="needs the lexicon from GPCD_MIRROR")
def test_the_real_lexicon():
    words = sentiment_words()
    assert {"good", "awful", ":)"} <= words and "table" not in words


def test_figure_5_has_a_column_for_each_method_and_a_row_for_each_split(runs, tmp_path):
    figure, texts = draw(runs / "text", tmp_path, "figure=5", "method=gpcd,supervised", "count=20")
    assert [len(axes.collections[0].get_offsets()) for axes in figure.axes] == [20, 20, 9, 9]
    assert BROKEN in texts


def test_figure_6_draws_the_histories_and_gpcds_phases(runs, tmp_path):
    figure, texts = draw(runs / "text", tmp_path, "figure=6", "method=gpcd,supervised", "seed=0")
    history = records(runs, "gpcd", "curves")[0]["history"]
    for axes, part in zip(figure.axes, ("train", "val"), strict=True):
        expected = [100 * entry[part]["accuracy"] for entry in history]
        assert axes.lines[0].get_ydata() == pytest.approx(expected)
        assert list(axes.lines[-1].get_xdata()) == [5.5, 5.5]
    assert {"pre-training", "auxiliary"} <= set(texts)
    assert any("which these lack: supervised" in text for text in texts)


def test_figure_11_takes_the_ablation_for_a_lambda_of_1(runs, tmp_path, capsys):
    figure, _ = draw(runs / "text", tmp_path, "figure=11")
    (axes,) = figure.axes
    assert (axes.get_xlabel(), list(axes.lines[0].get_xdata())) == ("λ", [1, 3])
    mean = sum(run["test_accuracy"] for run in records(runs, "gpcd")) / 2
    assert axes.lines[0].get_ydata()[1] == pytest.approx(100 * mean)
    assert "(2)" in capsys.readouterr().out


def test_the_auc_stands_beside_saliency(runs, tmp_path):
    _, texts = draw(runs / "drawn", tmp_path, "figure=auc")
    assert {"GPCD: node head", "GPCD: saliency", "chance: 50.0"} <= set(texts)


def test_runs_with_other_settings_never_share_a_bar(runs):
    assert len(by_data(finished_runs([runs]))) == 2
    first, second = records(runs, "gpcd")
    watched = records(runs, "gpcd", "curves")
    assert by_method([first, second, *watched]) == {"GPCD": [*watched, second]}
    for part in ("config", "identity"):
        second[part]["trainer"]["epochs"] = 9
    assert list(by_method([first, second])) == ["GPCD, trainer.epochs=7", "GPCD, trainer.epochs=9"]


@pytest.mark.parametrize(
    ("folder", "arguments", "message"),
    [
        ("", "figure=2", "figure=2 is not valid"),
        ("", "figure=6", "shows one of these"),
        ("", "figure=1 count=3", "count= is for"),
        ("", "figure=5 draw=1", "draw= is for"),
        ("", "figure=1 out=one.png", "Name a folder"),
        ("", "figure=1 method=nope", "No run has method.name=nope"),
        ("", "figure=uncertainty", "runs of causal_inference.py"),
        ("none", "figure=1", "is not a folder"),
        ("drawn", "figure=1", "experiment=figure1"),
        ("drawn", "figure=4", "about sentences"),
        ("drawn", "figure=11", "experiment=figure11"),
        ("text", "figure=auc", "dataset=motif"),
    ],
)
def test_mistakes_are_named(runs, folder, arguments, message):
    assert message in refusal("figure", f"runs={runs / folder}", *arguments.split())


@pytest.mark.parametrize(("number", "count"), [(1, 6), (4, 4), (5, 3), (6, 5)])
def test_each_experiment_plans_its_runs(number, count, tmp_path, capsys):
    arguments = [f"experiment=figure{number}", "seed=0", "dry_run=true", f"runs={tmp_path}"]
    assert command("train", "-m", *arguments) == 0
    assert f"{count} runs" in "".join(capsys.readouterr())
