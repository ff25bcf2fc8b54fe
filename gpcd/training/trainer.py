"""Epochs, model selection and checkpoints."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from annotated_types import Ge, Lt
from torch import Tensor
from tqdm import tqdm

from gpcd.errors import TrainingDiverged
from gpcd.graphs import GraphBatch, Loader
from gpcd.methods import Method
from gpcd.records.trackers import log_epoch
from gpcd.settings import Count, NonNegative, Positive
from gpcd.settings.checks import check_settings
from gpcd.system.devices import deterministic, has_half
from gpcd.system.progress import progress
from gpcd.system.seeding import seeded
from gpcd.system.storage import check_version, read_tensors, write_tensors
from gpcd.training.compiling import compiled, training_on
from gpcd.training.controls import Controls, Hook, Steering
from gpcd.training.optimiser import Optimiser
from gpcd.training.progress import show_epoch, show_events
from gpcd.training.result import Result
from gpcd.training.selection import CALIBRATED, Holdout, Selection, choose_criterion

CHECKPOINT = "checkpoint.pt"
FORMAT_VERSION = 2  # version 1 has only the weights of the selected epoch
Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Trainer:
    """Trains any method with Adam. The defaults are the GPCD paper's.

    Attributes:
        epochs: Over all phases.
        lr: The learning rate. `auto` is 3e-3, lowered to 0.2 / F for F features above 66.
        average: The decay of a moving average of the weights, which is then what is validated
            and kept. 0 keeps none.
        selection: The validation criterion that picks the epoch.
        patience: Stop after this many epochs without a better one, once the method's
            `min_epochs` have passed. `auto` is 1000 steps' worth, and at least 6.
        schedule: `plateau` cuts the rate, and halves `patience=auto`; see `controls`.
        input_noise: Gaussian noise on the node features, in their standard deviations.
        precision: A half precision turns on autocast, which pays on CUDA.
        deterministic: Use repeatable CUDA algorithms. A CPU always repeats.
        progress: Show a bar and a line for each epoch.
        compile: Train through `torch.compile`.
        clip: The largest norm of the gradient. A longer one is scaled down to it.
    """

    epochs: Count = 25
    lr: Positive | Literal["auto"] = 1e-4
    batch_size: Count = 32
    weight_decay: NonNegative = 0.0
    average: Annotated[float, Ge(0), Lt(1)] = 0.0
    selection: Selection = "auto"
    patience: Count | Literal["auto"] | None = None
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    deterministic: bool = False
    progress: bool = True
    schedule: Literal["constant", "plateau"] = "constant"
    input_noise: NonNegative = 0.0
    compile: bool = False
    clip: Positive | None = None

    def __post_init__(self) -> None:
        check_settings(Trainer, asdict(self), "trainer.")

    @property
    def reads_true_labels(self) -> bool:
        """Whether the validation graphs' true labels may steer or calibrate anything."""
        return self.selection in ("auto", "accuracy", CALIBRATED)

    def fit(
        self,
        method: Method,
        train: Loader,
        val: Holdout | None = None,
        *,
        seed: int = 0,
        folder: Path | None = None,
        watch: Mapping[str, Holdout] | None = None,
        hook: Hook | None = None,
        finish: bool = True,
        visit: Callable[[str], object] | None = None,
    ) -> Result:
        """Train `method` on the device of `train`, and leave it at its best epoch.

        Args:
            folder: Where to keep a checkpoint after each epoch. If one is there, training
                continues from it.
            watch: More graphs to score after each epoch, for the history alone.
            hook: Changes the training labels from epoch to epoch.
            finish: Whether to call the method's `finish`.
            visit: Called after training with each rule of `Result.epoch_by` that picks another
                epoch than the selected one, while the method has that epoch's weights.
        """
        device, train = train.store.device, replace(train, batch_size=self.batch_size)
        optimiser = self.optimiser(method.to(device))
        result, kept = Result(choose_criterion(self.selection, val)), dict[str, Weights]()
        checkpoint = None if folder is None else folder / CHECKPOINT
        if checkpoint is not None and checkpoint.exists():
            result, kept = _resume(checkpoint, method, optimiser)
        patience = self._patience(len(train))
        plateau = patience if self.schedule == "plateau" else math.inf
        steering = Steering(train, self.input_noise, plateau, hook)
        _warn_if_slow(self.precision, device)
        fast = compiled(method, train) if self.compile else None

        epochs = range(len(result.history), self.epochs)
        for epoch in epochs if self.progress else progress(epochs, "Training", logged=False):
            if _stale(result, method) >= patience:
                break
            started = time.perf_counter()
            with seeded(seed, "epoch", epoch, device=device), deterministic(self.deterministic):
                controls = steering.current(result)
                with training_on(fast):
                    entry = self._epoch(epoch, method, optimiser, steering, controls, seed)
                with optimiser.averaged():
                    logits = None if val is None else method.logits(val.loader)
                    entry["val"] = {} if val is None or logits is None else val.scores_of(logits)
                    for name, other in (watch or {}).items():
                        entry[name] = other.scores(method)
                    _check_finite(entry, method, checkpoint)
                    result.add(entry)
                    rules = [rule for rule, at in result.epoch_by.items() if at == entry["epoch"]]
                    kept |= dict.fromkeys(rules, _weights(method))
                    entry |= steering.after(controls, logits, _stale(result, method))
            entry["seconds"] = time.perf_counter() - started
            self._show(result, folder)
            if checkpoint is not None:
                _save(checkpoint, method, optimiser, result, kept)

        def end_at(rule: str, finish: bool) -> dict[str, Any]:
            method.restore(kept[rule])
            with seeded(seed, "finish", device=device), deterministic(self.deterministic):
                return dict(method.eval().finish(train) or {}) if finish else {}

        for rule in kept:
            if visit is not None and result.epoch_by[rule] != result.best_epoch:
                end_at(rule, finish and not method.finish_only_reports)
                visit(rule)
        result.report = end_at("selected", finish)
        return result

    def optimiser(self, method: Method) -> Optimiser:
        lr = min(3e-3, 0.2 / method.task.num_features) if self.lr == "auto" else self.lr
        scale_loss = self.precision == "float16"
        return Optimiser(method, lr, self.weight_decay, self.average, scale_loss, self.clip)

    def steps(
        self, method: Method, optimiser: Optimiser, batches: Iterable[GraphBatch]
    ) -> dict[str, Tensor]:
        """One step per batch. Returns each term's mean, left on the device so as not to wait."""
        method.train()
        totals: dict[str, Tensor] = {}
        graphs, dtype, half = 0, getattr(torch, self.precision), self.precision != "float32"
        for batch in batches:
            with torch.autocast(batch.x.device.type, dtype) if half else nullcontext():
                terms = {name: term.float() for name, term in method.loss(batch).items()}
            optimiser.step(reduce(torch.add, terms.values()))
            with torch.no_grad():
                method.end_step(batch)
                for name, term in terms.items():
                    total = totals[name] if name in totals else torch.zeros_like(term)
                    totals[name] = total.add_(term, alpha=batch.num_graphs)
            graphs += batch.num_graphs
        return {name: total / graphs for name, total in totals.items()}

    def _epoch(
        self,
        epoch: int,
        method: Method,
        optimiser: Optimiser,
        steering: Steering,
        controls: Controls,
        seed: int,
    ) -> dict[str, Any]:
        train = steering.train
        with seeded(seed, "start", epoch, device=train.store.device):
            events = dict(method.eval().start_epoch(epoch, train) or {})
        optimiser.refresh(controls["rate"])
        if self.progress:
            show_events(events)
        label, hide = f"epoch {epoch + 1} {method.phase}", None if self.progress else True
        steered = steering.batches(method, controls)
        with tqdm(steered, label, len(train), leave=False, unit="batch", disable=hide) as batches:
            terms = {k: float(v) for k, v in self.steps(method, optimiser, batches).items()}
        losses = {"loss": sum(terms.values()), "terms": terms}
        return {"epoch": epoch + 1, "phase": method.phase, **losses, "events": events, "val": {}}

    def _patience(self, steps: int) -> float:
        if self.patience != "auto":
            return self.patience or math.inf
        return max(6, (1000 if self.schedule == "constant" else 500) / steps)

    def _show(self, result: Result, folder: Path | None) -> None:
        if self.progress:
            show_epoch(result.history[-1], self.epochs, result.criterion)
        log_epoch(folder, result.history[-1])


def _stale(result: Result, method: Method) -> int:
    return len(result.history) - max(result.last_gain, method.min_epochs)


def _warn_if_slow(precision: str, device: torch.device) -> None:
    if device.type == "cpu" and not has_half(precision):
        warnings.warn(
            f"This CPU has no {precision} instructions, so trainer.precision={precision} will be "
            "many times slower than float32.",
            stacklevel=3,
        )


def _check_finite(entry: dict[str, Any], method: Method, checkpoint: Path | None) -> None:
    faults = [
        f"the loss term `{k}` is {v}" for k, v in entry["terms"].items() if not math.isfinite(v)
    ]
    if not all(parameter.isfinite().all() for parameter in method.parameters()):
        faults.append("a weight is not finite")
    if not all(map(math.isfinite, entry["val"].values())):
        faults.append("a validation score is not finite")
    if faults:
        kept = checkpoint is not None and checkpoint.exists()
        raise TrainingDiverged(
            f"Training diverged in epoch {entry['epoch']} ({entry['phase']}): {faults[0]}. Lower "
            "trainer.lr, or check the scale of the features."
            + (f" The last good epoch is kept in {checkpoint}." if kept else "")
        )


def _weights(method: Method) -> Weights:
    return {name: value.to("cpu", copy=True) for name, value in method.state_dict().items()}


def _save(
    path: Path, method: Method, optimiser: Optimiser, result: Result, kept: dict[str, Weights]
) -> None:
    state = {"method": method.state_dict(), "optimiser": optimiser.state_dict(), "kept": kept}
    write_tensors(path, {"format_version": FORMAT_VERSION, "result": vars(result), **state})


def _resume(path: Path, method: Method, optimiser: Optimiser) -> tuple[Result, dict[str, Weights]]:
    state = read_tensors(path, "delete it to train from the start")
    check_version(state, FORMAT_VERSION, path)
    method.restore(state["method"])
    optimiser.load_state_dict(state["optimiser"])
    kept = {"selected": state["best"]} if state["format_version"] == 1 else state["kept"]
    return Result(**state["result"]), kept
