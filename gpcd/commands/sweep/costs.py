"""A rough estimate of a sweep's CPU time."""

import statistics
from collections.abc import Sequence

from gpcd.records.folders import Run
from gpcd.records.record import read_record
from gpcd.records.results import grouped
from gpcd.settings.groups import Config

# Rounded from the runs in results/, on one core. For graphs, the seconds of an epoch of `arma`,
# and each method's multiple of that on Graph-Twitter. For nodes, the seconds of a run.
_EPOCH = {
    "graph_sst5": 5, "graph_sst5_ood": 5, "graph_twitter": 5, "graph_twitter_ood": 3,
    "graph_sst2": 26, "COLLAB": 5, "REDDIT-MULTI-5K": 12, "digits": 0.6,
}  # fmt: skip
_MULTIPLE = {
    "ciga": 2.2,
    "deer": 5.8,
    "dir": 2.6,
    "disc": 4.3,
    "html": 1.9,
    "ml_pll": 1.4,
    "pico": 2.1,
}
_NODE_RUN = {"cora": 8, "citeseer": 12, "pubmed": 64, "amazon_photo": 58, "chameleon": 5}
_PATIENT_EPOCHS = 25  # about where early stopping ends a longer run


def estimate(runs: Sequence[Run]) -> str:
    """A sentence on the unfinished runs. Finished ones on the same data replace our timings."""
    seconds, unknown = 0.0, {}
    for name, own in grouped(runs, lambda run: run.config["dataset"]["name"]).items():
        left = [_units(run.config) for run in own if not run.finished]
        rates = [_rate(run) for run in own if run.finished]
        ours = (_EPOCH if "method" in own[0].config else _NODE_RUN).get(name)
        if rate := statistics.median(rates) if rates else ours:
            seconds += rate * sum(left)
        elif left:
            unknown[name] = len(left)
    time = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
    parts = [f"Roughly {time} of one CPU core, once the data is prepared."] if seconds else []
    parts += [
        f"No estimate for {n} runs on {name}, until one has finished."
        for name, n in unknown.items()
    ]
    return " ".join(parts)


def _units(config: Config, epochs: int | None = None) -> float:
    if "method" not in config:
        return 1
    trainer = config["trainer"]
    planned = min(trainer["epochs"], _PATIENT_EPOCHS) if trainer["patience"] else trainer["epochs"]
    return (epochs or planned) * _MULTIPLE.get(config["method"]["name"], 1)


def _rate(run: Run) -> float:
    record = read_record(run.folder)
    core_seconds = record["seconds"] * record["machine"]["threads"]
    return core_seconds / _units(run.config, len(record.get("history", [])))
