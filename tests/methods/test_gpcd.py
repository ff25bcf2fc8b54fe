import pytest
import torch

from builders import easy_run
from gpcd.model.stored import Model

SHORT = ("trainer.epochs=7", "method.pretrain_epochs=2", "method.extract_every=2")


def test_the_phases_and_the_growing_threshold(tmp_path, capsys):
    history = easy_run(tmp_path, *SHORT, "trainer.progress=true").execute()["history"]
    assert [entry["phase"] for entry in history] == ["pre-training"] * 2 + ["auxiliary"] * 5
    assert list(history[1]["terms"]) == ["ce", "node"]
    assert list(history[2]["terms"]) == ["ce", "node", "vote", "guidance"]
    found = {e["epoch"]: e["events"]["cause extraction"] for e in history if e["events"]}
    assert {epoch: f["threshold"] for epoch, f in found.items()} == {3: 0.15, 5: 0.2, 7: 0.25}
    assert all(0 < f["causes"] <= f["clusters"] and f["nodes_covered"] > 0 for f in found.values())
    shown = capsys.readouterr().err
    assert all(name in shown for name in ("pre-training", "cause extraction", "auxiliary"))


def test_the_vectors_start_at_delta_of_the_centres_and_then_learn(tmp_path):
    moved = []
    for name, lr in ("frozen", 1e-12), ("learning", 1e-2):
        settings = "method.pretrain_epochs=0", "method.threshold=0.01", "trainer.epochs=1"
        frozen_head = "method.node_weight=0", "method.guidance_weight=0"
        easy_run(tmp_path / name, *settings, *frozen_head, f"trainer.lr={lr}").execute()
        method = Model.load(tmp_path / name, "cpu").method
        moved.append(not torch.allclose(method.vectors, method.delta(method.centres), atol=1e-6))
    assert moved == [False, True]


def test_finding_no_causes_warns(tmp_path):
    with pytest.warns(UserWarning, match="None of .* clusters is a potential cause"):
        record = easy_run(tmp_path, *SHORT, "method.threshold=0.999", "trainer.lr=1e-5").execute()
    assert list(record["history"][-1]["terms"]) == ["ce", "node"]


def test_the_ablations(tmp_path):
    no_aux = easy_run(tmp_path / "a", "method=gpcd_no_aux", *SHORT).execute()
    assert {entry["phase"] for entry in no_aux["history"]} == {"pre-training"}
    no_lambda = easy_run(tmp_path / "b", "method=gpcd_no_lambda", *SHORT).execute()
    assert no_lambda["config"]["method"]["power"] == 1
    assert no_lambda["history"][1]["loss"] == no_aux["history"][1]["loss"]


def test_a_model_selected_in_pre_training_still_has_causes(tmp_path):
    record = easy_run(tmp_path, "trainer.epochs=3").execute()
    causes = record["report"]["cause extraction"]["causes"]
    assert len(Model.load(tmp_path, "cpu").method.centres) == causes > 0
