"""Compare the criteria that select an epoch: python docs/selection_study.py RUNS

A run's history has every criterion for every epoch. This prints the mean validation accuracy of
the epoch that each criterion would have picked, for each data set, noise and method.
"""

import sys

import pandas as pd

from gpcd.metrics import CANDIDATE_CRITERIA
from gpcd.records.record import Record
from gpcd.reporting.inspection.finished import finished_runs
from gpcd.training import Result

GROUPS = ["dataset", "noise", "method", "knowledge"]
CRITERIA = ["accuracy", *CANDIDATE_CRITERIA]


def picks(record: Record) -> dict[str, str | float]:
    config, picked = record["config"], {}
    for criterion in CRITERIA:
        result = Result(criterion)
        for entry in record["history"]:
            result.add(entry)
        picked[criterion] = 100 * result.history[result.best_epoch - 1]["val"]["accuracy"]
    names = {key: config[key]["name"] for key in GROUPS[:-1]}
    return {**names, "knowledge": "prior" if config["knowledge"]["prior"] else "none", **picked}


if __name__ == "__main__":
    runs = pd.DataFrame(map(picks, finished_runs(sys.argv[1:])))
    groups = runs.groupby(GROUPS)
    print(groups.mean().round(2).assign(seeds=groups.size()).to_string())
