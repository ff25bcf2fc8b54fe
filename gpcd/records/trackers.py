"""Sending a run's curves and results to TensorBoard, Weights & Biases or MLflow.

Each service is set up by its own environment variables, such as `WANDB_MODE` and
`MLFLOW_TRACKING_URI`. A resumed run continues its entry there.
"""

import logging
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Protocol

from gpcd.errors import UserError, import_extra
from gpcd.records.record import FORMAT_VERSION, Record
from gpcd.settings.checks import flatten
from gpcd.settings.groups import Config
from gpcd.system.storage import read_json, write_json

Service = Literal["tensorboard", "wandb", "mlflow"]
Track = Service | list[Service] | None
Numbers = dict[str, float]
_RESULTS = re.compile(r"test_(?!classes).*|val|resolved_training_labels|seconds")


class Tracker(Protocol):
    """One run's entry in a service. It is built from the run's folder and config."""

    def log(self, numbers: Numbers, epoch: int) -> None: ...

    def close(self, results: Numbers | None) -> None:
        """`results` is None if the run stopped unfinished."""


class TensorBoard:
    def __init__(self, folder: Path, config: Config) -> None:
        board = import_extra("torch.utils.tensorboard", "tensorboard")
        self.writer = board.SummaryWriter(folder / "tensorboard")

    def log(self, numbers: Numbers, epoch: int) -> None:
        for name, value in numbers.items():
            self.writer.add_scalar(name, value, epoch)

    def close(self, results: Numbers | None) -> None:
        self.log(results or {}, 0)
        self.writer.close()


class WandB:
    def __init__(self, folder: Path, config: Config) -> None:
        self.run = import_extra("wandb", "wandb").init(
            project=os.environ.get("WANDB_PROJECT", "gpcd"),
            id=_entries(folder).get("wandb") or _note(folder, wandb=uuid.uuid4().hex),
            name=_title(folder),
            config=config,
            dir=str(folder),
            resume="allow",
        )
        self.run.define_metric("*", step_metric="epoch")

    def log(self, numbers: Numbers, epoch: int) -> None:
        self.run.log(numbers | {"epoch": epoch})

    def close(self, results: Numbers | None) -> None:
        self.run.summary.update(results or {})
        self.run.finish(exit_code=int(results is None))


class MLflow:
    def __init__(self, folder: Path, config: Config) -> None:
        self.mlflow = import_extra("mlflow", "mlflow")
        self.client = self.mlflow.MlflowClient()
        if known := _entries(folder).get("mlflow"):
            self.id = known
            return
        experiment = self.mlflow.set_experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME", "gpcd"))
        self.id = self.client.create_run(
            experiment.experiment_id, run_name=_title(folder)
        ).info.run_id
        _note(folder, mlflow=self.id)
        settings = [self.mlflow.entities.Param(k, str(v)) for k, v in flatten(config).items()]
        self.client.log_batch(self.id, params=settings)

    def log(self, numbers: Numbers, epoch: int) -> None:
        now, metric = int(1000 * time.time()), self.mlflow.entities.Metric
        named = {re.sub(r"[^\w./ -]", "_", name): value for name, value in numbers.items()}
        self.client.log_batch(self.id, [metric(k, v, now, epoch) for k, v in named.items()])

    def close(self, results: Numbers | None) -> None:
        self.log(results or {}, 0)
        self.client.set_terminated(self.id, "FAILED" if results is None else "FINISHED")


_SERVICES: dict[str, Callable[[Path, Config], Tracker]] = {
    "tensorboard": TensorBoard,
    "wandb": WandB,
    "mlflow": MLflow,
}
_LONGEST_WAIT = 10  # seconds of retries, after which a service is not asked again
_OPEN: dict[Path | None, dict[str, Tracker]] = {}


@contextmanager
def tracking(folder: Path, config: Config) -> Iterator[Record]:
    """Within the block, `log_epoch` reaches the services of `track`.

    Fill what it yields with the record.
    """
    record: Record = {}
    services = config.get("track") or []
    trackers = _OPEN[folder] = {}
    try:
        for name in dict.fromkeys([services] if isinstance(services, str) else services):
            try:
                trackers[name] = _SERVICES[name](folder, config)
            except Exception as error:
                raise UserError(f"Cannot start track={name}: {error}") from error
        yield record
    finally:
        results = _numbers({"result": {k: v for k, v in record.items() if _RESULTS.fullmatch(k)}})
        _send(folder, "close", results if record else None)
        del _OPEN[folder]


def log_epoch(folder: Path | None, entry: Mapping[str, Any]) -> None:
    """Pass on an entry of the history, if the run in `folder` is being tracked."""
    _send(folder, "log", _numbers(entry), entry["epoch"])


def _send(folder: Path | None, call: str, *arguments: Any) -> None:
    for name, tracker in list(_OPEN.get(folder, {}).items()):
        started = time.monotonic()
        try:
            getattr(tracker, call)(*arguments)
        except Exception as error:  # a service that is down must not cost the run
            logging.getLogger(__name__).warning("%s did not take the figures: %s", name, error)
            if time.monotonic() - started > _LONGEST_WAIT:
                logging.getLogger(__name__).warning("This run goes on without %s", name)
                del _OPEN[folder][name]


def _numbers(values: Mapping[str, Any]) -> Numbers:
    flat = flatten(values).items()
    return {k.replace(".", "/"): v for k, v in flat if isinstance(v, int | float) and k != "epoch"}


def _title(folder: Path) -> str:
    return "/".join(folder.resolve().parts[-4:]) if folder.name.startswith("seed") else folder.name


def _entries(folder: Path) -> dict[str, Any]:
    """The run's id in each service."""
    path = folder / "trackers.json"
    return read_json(path) if path.exists() else {"format_version": FORMAT_VERSION}


def _note(folder: Path, **entry: str) -> str:
    write_json(folder / "trackers.json", _entries(folder) | entry)
    return next(iter(entry.values()))
