"""Compare the criteria that select an epoch: python docs/selection_study.py RUNS

A run's history has every criterion for every epoch. This prints the mean validation accuracy of
the epoch that each criterion would have picked, for each data set, noise and method.
"""

import sys
from pathlib import Path

import pandas as pd

from gpcd.metrics import CANDIDATE_CRITERIA
from gpcd.records import RESULT, read_record

GROUPS = ["dataset", "noise", "method", "knowledge"]
CRITERIA = ["accuracy", *CANDIDATE_CRITERIA]


def picks(folder: Path) -> dict[str, str | float]:
    record = read_record(folder)
    config, epochs = record["config"], pd.DataFrame(e["val"] for e in record["history"])
    names = {key: config[key]["name"] for key in GROUPS[:-1]}
    picked = {name: 100 * epochs.accuracy[epochs[name].idxmax()] for name in CRITERIA}
    return {**names, "knowledge": "prior" if config["knowledge"]["prior"] else "none", **picked}


if __name__ == "__main__":
    runs = pd.DataFrame(picks(path.parent) for path in Path(sys.argv[1]).rglob(RESULT))
    groups = runs.groupby(GROUPS)
    print(groups.mean().round(2).assign(seeds=groups.size()).to_string())
