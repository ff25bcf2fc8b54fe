"""Tables that join several files of records: `python docs/studies/tables.py NAME`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gpcd.reporting.papers.gpcd_numbers import paper_column
from gpcd.reporting.papers.published import published_beside
from gpcd.reporting.tables.ranks import Ranking
from gpcd.settings.checks import flatten

RESULTS = Path(__file__).parents[2] / "results"
RENAMED = {
    "config.dataset.name": "data",
    "config.seed": "seed",
    "committee.members.cheap learner.test_accuracy": "cheap_learner",
    "resolved_training_labels.accuracy": "resolved",
    "resolved_training_labels.calibration_error": "calibration_error",
    "test_set_coverage": "set_coverage",
    "test_set_size": "set_size",
}
CROWDS = {"music": "Music genres", "polarity": "Sentence polarity", "rated_tweets": "Rated tweets"}
MOLECULES = {"BBBP": "BBBP molecules", "tox21": "Tox21, 12 assays", "hiv": "HIV molecules"}
FULL = {"committee": "auto", "feedback": True, "trainer.input_noise": "auto"}
FULL |= {"trainer.schedule": "plateau", "encoder.name": "residual", "method.name": "gpcd_plus"}


def read(name: str) -> pd.DataFrame:
    lines = (RESULTS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return pd.json_normalize(list(map(json.loads, lines))).rename(columns=RENAMED)


def having(runs: pd.DataFrame, **changes: object) -> pd.DataFrame:
    settings = FULL | {key.replace("__", "."): value for key, value in changes.items()}
    return runs[
        pd.concat([runs[f"config.{k}"] == v for k, v in settings.items()], axis=1).all(axis=1)
    ]


def percent(runs: pd.DataFrame, column: str, spread: bool = False) -> pd.Series:
    values = (100 * runs[column]).groupby(runs["data"], sort=False)
    text = values.mean().map("{:.1f}".format)
    return text + values.std().map(" ± {:.1f}".format) if spread else text


def own_figures() -> dict[str, pd.Series]:
    runs = read("committee")
    ours = pd.concat([read("candidate_sets"), having(runs)], ignore_index=True)
    rivals = {m: having(runs, committee="none", method__name=m) for m in ("cc", "supervised")}
    return {
        "Seeds": ours.groupby("data", sort=False).size().astype(str),
        "Committee": percent(ours, "test_accuracy", spread=True),
        "Cheap learner alone": percent(ours, "cheap_learner"),
        **{f"`{m}`": percent(part, "test_accuracy", spread=True) for m, part in rivals.items()},
        "Correct resolved labels": percent(ours, "resolved"),
        "Their calibration error": percent(ours, "calibration_error"),
        "90% sets cover": percent(ours, "set_coverage"),
        "Their size": ours.groupby("data")["set_size"].mean().map("{:.2f}".format),
    }


def ablation() -> dict[str, pd.Series]:
    runs = read("committee_parts")
    network = "committee.members.network.test_accuracy"
    variants = {
        "Committee": having(runs),
        "Committee, no feedback": having(runs, feedback=False),
        "Network alone": having(runs, committee="none"),
        "Alone, constant rate": having(runs, committee="none", trainer__schedule="constant"),
        "Alone, `arma`": having(runs, committee="none", encoder__name="arma"),
    }
    rows = {}
    for name, part in variants.items():
        rows[name] = percent(part, "test_accuracy", spread=True)
        if part[network].notna().all():
            rows[f"{name}: its networks"] = percent(part, network, spread=True)
        else:
            rows[name] += part.groupby("data")["epochs_run"].mean().map(" ({:.0f})".format)
    return dict(pd.DataFrame(rows).T.items())


def real_labels() -> dict[str, pd.Series]:
    """For the README: our figure beside that of the best rival that was run."""
    rows = {}
    for name, runs in read("votes").groupby("data"):
        right = 100 * runs.filter(regex=r"^resolvers\..*\.accuracy$").mean()
        right.index = right.index.str.split(".").str[1]
        rivals = right.drop("gpcd")
        cells = f"{right['gpcd']:.1f}", f"{rivals.max():.1f} ({rivals.idxmax()})"
        if name in CROWDS:
            rows[CROWDS[name]] = "Correct labels (%)", *cells
    studies = read("labels")
    crowds, answers = studies[studies["people"].eq(True)], studies.query("study == 'answers'")
    cora, votes = answers.query("data == 'Cora'"), studies.query("study == 'votes'")
    rules, majority = (part[part["data"] == "youtube rules"] for part in (answers, votes))
    judges = votes.query("data == 'llmjudge'")
    for name, ours, rival, who in (
        ("19 public crowds", crowds["right"], crowds["majority"], "majority vote"),
        ("YouTube spam, 10 rules", rules["none.right"], majority["majority"], "majority vote"),
        ("Grades from 33 language models", judges["right"], judges["majority"], "majority vote"),
        (
            "Cora, GPT's labels and 100 answers",
            cora["random 100.right"],
            cora["given"],
            "GPT alone",
        ),
    ):
        cells = f"{100 * ours.mean():.1f}", f"{100 * rival.mean():.1f} ({who})"
        rows[name] = "Correct labels (%)", *cells
    for name, runs in read("molecules").groupby("data"):
        auc = runs.groupby("model")["auc"].mean()
        if name in MOLECULES:
            cells = f"{auc['gpcd']:.3f}", f"{auc['forest']:.3f} (random forest)"
            rows[MOLECULES[name]] = "Test AUC", *cells
    return dict(pd.DataFrame(rows, ["Measure", "gpcd", "Best rival that we ran"]).T.items())


def paper_ranks() -> dict[str, pd.Series]:
    """Mean ranks of the paper's methods, from the columns and seeds in which all of them ran."""
    epochs = {"selected": "By true labels", "candidates": "By candidates", "final": "Last epoch"}
    rows = []
    for run in published_beside([]):
        column, method = paper_column(flatten(run["config"])), run["config"]["method"]["name"]
        if method in column.figures:
            row = {"column": column.title, "seed": run["config"]["seed"], "method": f"`{method}`"}
            ours = {name: run["test_accuracy_by"][epoch] for epoch, name in epochs.items()}
            rows.append(row | {"In the paper": column.figures[method][0]} | ours)
    runs = pd.DataFrame(rows).pivot(index=["column", "seed"], columns="method")
    scores, columns = runs.dropna().groupby("column").mean(), {}
    for name in ("In the paper", *epochs.values()):
        ranking = Ranking.of(scores[name].to_dict("list"))
        foot = f"*Critical difference, {ranking.columns} columns*"
        columns[name] = pd.Series(ranking.means | {foot: ranking.critical}).map("{:.1f}".format)
    return columns


def speed() -> dict[str, pd.Series]:
    def spread(ratios: np.ndarray) -> str:
        if not len(ratios):
            return ""
        low, middle, high = np.percentile(ratios, [25, 50, 75])
        digits = 2 if middle < 10 else 0
        return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"

    rows = []
    for run in read("speed").itertuples():
        ours, floor, stock = map(np.array, (run.ours, run.floor, run.stock))
        rows.append(
            {
                "data": run.data,
                "Encoder": f"`{run.encoder}`",
                "CPU": run.cpu,
                "Threads": run.threads,
                "Step (ms)": f"{1000 * np.median(ours) / run.steps:.1f}",
                "Speed-up over stock": spread(stock / ours[: len(stock)]),
                "Times the floor": spread(ours[: len(floor)] / floor),
            }
        )
    return dict(pd.DataFrame(rows).set_index("data").items())


if __name__ == "__main__":
    tables = own_figures, ablation, real_labels, paper_ranks, speed
    columns = {table.__name__: table for table in tables}[sys.argv[1]]()
    table = pd.DataFrame(columns, index=next(iter(columns.values())).index)
    table = table.astype(object).fillna("")
    corner = {"ablation": "", "paper_ranks": "Method"}.get(sys.argv[1], "Data")
    print(table.rename_axis(corner).to_markdown(disable_numparse=True))
