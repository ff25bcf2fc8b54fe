from unittest import mock

import pytest

from builders import easy_run
from gpcd.records import trackers
from gpcd.records.folders import Run
from gpcd.records.identity import Identity
from gpcd.records.trackers import log_epoch


def interrupted_run(folder, service):
    """Two epochs, with an error between them."""

    def first(config, folder):
        log_epoch(folder, {"epoch": 1, "val": {"accuracy": 0.5}, "phase": "main"})
        raise RuntimeError("stopped")

    def second(config, folder):
        log_epoch(folder, {"epoch": 2, "val": {"accuracy": 0.75}})
        log_epoch(folder / "fold1", {"epoch": 1, "val": {"accuracy": 0.0}})
        return {"test_accuracy": 0.625}

    identity = Identity({"track": service, "trainer": {"lr": 0.125}})
    with pytest.raises(RuntimeError, match="stopped"):
        Run(folder, identity, first).execute()
    Run(folder, identity, second).execute()


def test_mlflow_has_one_entry_for_a_resumed_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "store").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    client = pytest.importorskip("mlflow").MlflowClient()
    interrupted_run(tmp_path / "run", "mlflow")
    (run,) = client.search_runs([client.get_experiment_by_name("gpcd").experiment_id])
    curve = client.get_metric_history(run.info.run_id, "val/accuracy")
    assert [(point.step, point.value) for point in curve] == [(1, 0.5), (2, 0.75)]
    assert run.data.metrics["result/test_accuracy"] == 0.625
    assert (run.data.params["trainer.lr"], run.info.status) == ("0.125", "FINISHED")


def test_wandb_keeps_one_id_for_a_resumed_run(tmp_path, monkeypatch):
    settings = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
    folders = {f"WANDB_{kind}_DIR": str(tmp_path / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    for key, value in (settings | folders).items():
        monkeypatch.setenv(key, value)
    wandb = pytest.importorskip("wandb")
    interrupted_run(tmp_path / "run", "wandb")
    wandb.teardown()
    logs = list(tmp_path.glob("run/wandb/offline-run-*/*.wandb"))
    assert len({path.name for path in logs}) == 1
    logged = b"".join(path.read_bytes() for path in logs)
    assert all(
        text in logged for text in (b"val/accuracy", b"0.75", b"result/test_accuracy", b"0.625")
    )


def test_training_reaches_tensorboard_and_tracking_is_not_part_of_a_run(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    settings = "method=cc", "trainer.epochs=2"
    record = easy_run(tmp_path, *settings, "track=[tensorboard]").execute()
    log = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    losses = [entry["loss"] for entry in record["history"]]
    assert [point.value for point in log.Scalars("loss")] == pytest.approx(losses)
    assert log.Scalars("result/test_accuracy")[0].value == pytest.approx(record["test_accuracy"])
    assert easy_run(tmp_path, *settings).claim


def test_a_tracker_that_keeps_the_run_waiting_is_dropped(monkeypatch, tmp_path):
    down = mock.Mock(**{"log.side_effect": ConnectionError("down")})
    monkeypatch.setattr(trackers, "_OPEN", {tmp_path: {"mlflow": down}})
    for wait, calls in ((60, 2), (-1, 3)):
        monkeypatch.setattr(trackers, "_LONGEST_WAIT", wait)
        for epoch in (1, 2):
            log_epoch(tmp_path, {"epoch": epoch})
        assert down.log.call_count == calls
