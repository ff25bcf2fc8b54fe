"""Our runs beside a random forest on Morgan fingerprints.

python docs/studies/molecule_study.py RUNS

For each finished run on molecules of two classes, the forest learns the majority labels of the
same training and validation molecules, and both are scored on the run's test molecules. It prints
a JSON line for each. Given a file of such lines instead, it prints their table.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier

from gpcd.data.dataset import TEST, TRAIN, VAL
from gpcd.data.molecules.descriptors import morgan
from gpcd.experiments.graph.data import load_dataset
from gpcd.metrics import calibration_error, class_balanced
from gpcd.records.record import Record, read_predictions
from gpcd.reporting.inspection.finished import finished_runs

METRICS = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "calibration": "Calibration error",
}


def scores(record: Record) -> Iterator[dict[str, Any]]:
    """With several targets, each has its own forest, and the figures are means."""
    config, folder = record["config"], Path(record["folder"])
    x = csr_matrix(morgan(load_dataset(config).descriptions))
    places = [folder / target["folder"] for target in record.get("targets", {}).values()]
    each = [_of_target(place, x, config["seed"]) for place in places or [folder]]
    for model in ("gpcd", "forest"):
        found = pd.DataFrame(target[model] for target in each).mean()
        about = {
            "data": Path(config["dataset"]["path"]).stem,
            "model": model,
            "seed": config["seed"],
        }
        yield (
            about
            | {"tested": int(found["tested"])}
            | {key: round(found[key], 4) for key in METRICS}
        )


def _of_target(folder: Path, x: csr_matrix, seed: int) -> dict[str, dict[str, Any]]:
    stored = {key: torch.from_numpy(v) for key, v in read_predictions(folder).items()}
    splits, votes, y = stored["splits"], stored["candidates"], stored["y"]
    known = ((splits == TRAIN) | (splits == VAL)) & (votes[:, 0] != votes[:, 1])
    test = (splits == TEST) & (y >= 0)
    forest = RandomForestClassifier(500, random_state=seed).fit(
        x[known.numpy()], votes[known].argmax(1)
    )
    theirs = torch.from_numpy(forest.predict_proba(x[test.numpy()])).clamp_min(1e-6).log()
    return {
        model: class_balanced(logits, y[test])
        | {"calibration": calibration_error(logits.softmax(1), y[test]), "tested": int(test.sum())}
        for model, logits in (("gpcd", stored["logits"][test]), ("forest", theirs))
    }


def table(path: Path) -> str:
    """Means over the seeds, with their standard deviations."""
    runs = pd.read_json(path, lines=True).groupby(["data", "model"], sort=False)[list(METRICS)]
    cells = runs.agg(lambda values: f"{values.mean():.3f} ± {values.std():.3f}")
    return (
        cells.rename(columns=METRICS)
        .rename_axis(["Data", "Model"])
        .reset_index()
        .to_markdown(index=False)
    )


if __name__ == "__main__":
    if (given := Path(sys.argv[1])).is_file():
        print(table(given))
    else:
        for finished in finished_runs(sys.argv[1:]):
            print(*map(json.dumps, scores(finished)), sep="\n", flush=True)
