"""Resolved labels beside gold labels.

python docs/studies/label_study.py DATA [STUDY ...] >> FILE.jsonl

With FILE.jsonl and a study's name in their place, it prints that study's table.
docs/real-labels.md says what the folder DATA holds. The gold labels play the expert.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from torch_geometric.data import Data

from gpcd import NodeClassifier, PartialLabelClassifier, resolve_votes
from gpcd.review import audit_accuracy, audit_sample

Row = dict[str, Any]
SEEDS = range(100, 105)
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DESIGNED_ON = {
    "bluebird",
    "cf",
    "dog",
    "fact_eval",
    "ms",
    "relevance",
    "sentiment",
    "web",
    "zencrowd_all",
}
# The best of BWA, EBCC and IBCC in the notebooks of Li et al. (2019), and of crowd-kit's paper.
PUBLISHED = {
    "adult": 76.6, "bluebird": 88.9, "cf": 89.3, "cf_amt": 86.0, "dog": 84.0, "face": 64.0,
    "fact_eval": 88.7, "ms": 79.0, "product": 94.0, "relevance": 61.5, "rte": 93.1,
    "sentiment": 96.1, "sp": 91.7, "sp_amt": 94.6, "trec": 70.5, "web": 82.2,
    "zencrowd_all": 86.2, "zencrowd_in": 78.1, "zencrowd_us": 91.2,
}  # fmt: skip
TITLES = {
    "data": "Data",
    "given": "First choice",
    "none: right": "No answers",
    "random 50: right": "50 random",
    "random 100: right": "100 random",
    "queue 100: right": "100 by our queue",
    **{f"{n}: sure": "confidence" for n in ("none", "random 50", "random 100", "queue 100")},
    "wrong": "Share flipped",
    "changed": "Labels changed",
    "right": "Right afterwards",
    "audits": "Audits",
    "held": "Intervals that hold the truth",
}


def votes(data: Path) -> Iterator[Row]:
    """From the votes alone, and after 50 random answers."""
    for file in [
        *sorted(data.glob("crowd/benchmark/*.votes.csv.gz")),
        data / "machine/llmjudge.votes.csv.gz",
    ]:
        name = file.name.partition(".")[0]
        gold = pd.read_csv(file.with_name(f"{name}.gold.csv.gz"), index_col=0).label
        yield {"data": name, "people": name != "llmjudge"} | _votes_alone(pd.read_csv(file), gold)
    for name in ("youtube", "trec"):
        table, gold = _rules(data, name)
        yield {"data": f"{name} rules", "people": False} | _votes_alone(table, gold)


def _votes_alone(table: pd.DataFrame, gold: pd.Series) -> Row:
    classes, counts = sorted({*table.label, *gold}), pd.crosstab(table.iloc[:, 0], table.label)
    gold = gold[gold.index.isin(counts.index) & ~gold.index.duplicated()]
    leaders = counts.eq(counts.max(axis=1), axis=0).reindex(
        gold.index, columns=classes, fill_value=False
    )
    hits = leaders.to_numpy()[range(len(gold)), leaders.columns.get_indexer(gold)]
    row = {"majority": (hits / leaders.sum(axis=1)).mean()}
    row |= _scores(resolve_votes(table, classes=classes).posteriors, gold)
    answered = []
    for seed in SEEDS:
        answers = gold.sample(50, random_state=seed)
        found = resolve_votes(table, classes=classes, reviewed=answers).posteriors
        answered.append(_scores(found, gold.drop(answers.index)))
    return row | {"answered": answered}


def _scores(posteriors: pd.DataFrame, gold: pd.Series) -> Row:
    scored = posteriors.loc[gold.index]
    return {"right": (scored.idxmax(axis=1) == gold).mean(), "sure": scored.max(axis=1).mean()}


def _rules(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(data / "machine" / name / "labels.csv")
    gold = pd.read_csv(data / "machine" / f"{name}.gold.csv", index_col="graph").label
    return table, gold[gold.index.isin(table.graph)]


def answers(data: Path) -> Iterator[Row]:
    """With features or neighbours, and 50 or 100 answers."""
    for name, fitted in (
        ("Cora", _lists),
        ("trec rules", _texts),
        ("youtube rules", _texts),
        ("arxiv", _lists),
    ):
        for seed in SEEDS[: 1 if name == "arxiv" else None]:
            model, items, gold, given = fitted(data, name.split()[0].lower(), seed)
            row = {"data": name, "given": given, "none": _resolved(model, items, gold)}
            for count in (50, 100):
                asked = gold.sample(count, random_state=seed)
                taught = copy(model).update(reviewed=asked)
                row[f"random {count}"] = _resolved(taught, items, gold.drop(asked.index))
            for _ in range(4):
                asked = gold[model.review_queue_[:25]]
                model, gold = model.update(reviewed=asked), gold.drop(asked.index)
            yield row | {"queue 100": _resolved(model, items, gold)}


def _resolved(model: Any, items: Any, gold: pd.Series) -> Row:
    return _scores(pd.DataFrame(model.resolve_proba(items), columns=model.classes_), gold)


def _lists(data: Path, name: str, seed: int) -> tuple[Any, Any, pd.Series, float]:
    stored = np.load(data / "machine" / f"{name}_gpt.npz")
    lists, gold = stored["llm"], pd.Series(stored["y"].ravel())
    node, place = np.nonzero(lists >= 0)
    table = pd.DataFrame(
        {"node": node, "annotator": "gpt", "label": lists[node, place], "rank": place + 1}
    )
    x = torch.tensor(stored["x"]).float() if "x" in stored else None
    graph = Data(x=x, edge_index=torch.tensor(stored["edge_index"]).long(), num_nodes=len(gold))
    model = NodeClassifier(classes=range(gold.max() + 1), random_state=seed).fit(graph, votes=table)
    return model, graph, gold, (lists[:, 0] == gold).mean()


def _texts(data: Path, name: str, seed: int) -> tuple[Any, Any, pd.Series, None]:
    items = _embedded(data / "machine" / name / "sentences.csv")
    table, gold = _rules(data, name)
    model = PartialLabelClassifier(committee=["cheap"], random_state=seed).fit(items, votes=table)
    return model, items, gold, None


@cache
def _embedded(file: Path) -> list[Data]:
    from transformers import pipeline

    embed, texts = pipeline("feature-extraction", EMBEDDER), pd.read_csv(file).text.fillna("")
    rows = (embed(text, truncation=True, return_tensors=True).mean(1) for text in texts)
    return [Data(x=torch.nn.functional.normalize(row)) for row in rows]


def audits(data: Path) -> Iterator[Row]:
    """200 random samples of Cora, each answered: does the interval hold the true accuracy?"""
    model, _, gold, _ = _lists(data, "cora", SEEDS[0])
    truth, voted, held = torch.tensor(gold), model.model_.ensemble.items.annotations.voted, []
    for audit in range(200, 400):
        sample = audit_sample(ids := [f"{audit} {node}" for node in gold.index], voted)
        ensemble = copy(model).update(reviewed=gold[sample.numpy()]).model_.ensemble
        given = ensemble.items.annotations
        labels, taught = ensemble.audited(given.answered).argmax(1), ensemble.correction is not None
        found = audit_accuracy(ids, voted, given.answers, labels, taught)
        right = (ensemble.items.resolved.argmax(1) == truth)[voted].double().mean()
        held.append(found["low"] <= right <= found["high"])
    yield {"data": "Cora", "audits": len(held), "held": np.mean(held)}


def flips(data: Path) -> Iterator[Row]:
    """1,000 items with one label each, of which 15% or none are wrong."""
    from cleanlab.rank import get_label_quality_scores

    from gpcd.data.molecules.descriptors import morgan
    from gpcd.data.molecules.parsing import inspect_smiles

    pixels, digit = load_digits(return_X_y=True)
    table = pd.read_csv(data / "molecules" / "BBBP.csv")
    table = table[[not inspect_smiles(smiles)[1] for smiles in table.smiles]]
    sets = {
        "digits": ([Data(x=torch.tensor(row[None]).float()) for row in pixels], pixels, digit),
        "BBBP": (list(table.smiles), morgan(list(table.smiles)), table.BBBP.to_numpy()),
    }
    for (name, (items, rows, truth)), rate, seed in product(sets.items(), (0.15, 0), SEEDS):
        random, classes = np.random.default_rng(seed), truth.max() + 1
        chosen, wrong = random.permutation(len(truth))[:1000], np.arange(1000) < 1000 * rate
        labels = (truth[chosen] + wrong * random.integers(1, classes, 1000)) % classes
        model = PartialLabelClassifier(committee=["cheap"], random_state=seed)
        model.fit(
            [items[i] for i in chosen], votes=pd.DataFrame({"graph": range(1000), "label": labels})
        )
        issues = model.label_issues_.set_index("graph").sort_index()
        row = {"data": name, "wrong": rate, "changed": (issues.given != issues.suggested).mean()}
        row["right"] = (issues.suggested == truth[chosen]).mean()
        if rate:
            forest = RandomForestClassifier(300, random_state=seed)
            folds = StratifiedKFold(shuffle=True, random_state=seed)
            chances = cross_val_predict(
                forest, rows[chosen], labels, cv=folds, method="predict_proba"
            )
            suspicion = {
                "gpcd": issues.error_probability.to_numpy(),
                "cleanlab": -get_label_quality_scores(labels, chances),
            }
            for who, score in suspicion.items():
                row[f"{who} precision"] = wrong[np.argsort(-score)[: wrong.sum()]].mean()
                row[f"{who} AUROC"] = roc_auc_score(wrong, score)
        yield row


def ratings(data: Path) -> Iterator[Row]:
    """A few ratings of each tweet, against the mean of ten others."""
    lines = pd.read_csv(data / "vader" / "tweets_anonDataRatings.txt", sep="\t", header=None)
    given = np.array([json.loads(cell)[:20] for cell in lines[3]])
    for count, seed in product((3, 5, 10), SEEDS):
        own = np.random.default_rng(seed).permuted(given, axis=1)
        table = pd.DataFrame({"item": range(len(own)), "label": own[:, :count].tolist()})
        row, means = {"ratings": count}, {"plain average": own[:, :count].mean(1)}
        for name, ordinal in (("ordinal=True", True), ("unordered", False)):
            found = resolve_votes(table, ordinal=ordinal).posteriors
            means[name] = found @ found.columns.to_numpy(float)
        yield row | {name: abs(mean - own[:, 10:].mean(1)).mean() for name, mean in means.items()}


def table_of(study: str, rows: list[Row]) -> str:
    """A study's rows as Markdown: means over the seeds, in percent but for the ratings."""
    if study == "ratings":
        return pd.DataFrame(rows).groupby("ratings").mean().to_markdown(floatfmt=".3f")
    if study == "votes":
        shown = pd.DataFrame(map(_votes_row, rows)).set_index("Data")
        people = shown[[row["people"] for row in rows]]
        fresh = people[~people.index.str.endswith("*")]
        means = {"All crowds": people, "Unmarked crowds": fresh, "All sets": shown}
        shown = pd.concat(
            [shown, pd.DataFrame({f"**{k}**": v.mean(skipna=False) for k, v in means.items()}).T]
        )
    else:
        flat = pd.json_normalize(rows, sep=": ")
        shown = flat.groupby(
            [key for key in ("data", "wrong", "audits") if key in flat], sort=False
        ).mean()
        shown = shown.rename(columns=TITLES).rename_axis(index=TITLES)
    shown = (100 * shown.astype(float)).map(lambda value: "" if np.isnan(value) else f"{value:.1f}")
    return (
        shown.reset_index()
        .rename(columns={"index": "Data"})
        .to_markdown(index=False, disable_numparse=True)
    )


def _votes_row(row: Row) -> Row:
    answered, name = pd.DataFrame(row["answered"]), row["data"]
    return {
        "Data": name + r"\*" * (name in DESIGNED_ON or not row["people"]),
        "Majority": row["majority"],
        "Best published": PUBLISHED.get(name, np.nan) / 100,
        "gpcd": row["right"],
        "Its confidence": row["sure"],
        "Points off": abs(row["sure"] - row["right"]),
        "After 50 answers": answered.right.mean(),
        "Points off then": (answered.sure - answered.right).abs().mean(),
    }


STUDIES: dict[str, Callable[[Path], Iterator[Row]]] = {
    study.__name__: study for study in (votes, answers, flips, ratings, audits)
}

if __name__ == "__main__":
    source, *names = sys.argv[1:]
    if source.endswith(".jsonl"):
        found = [json.loads(line) for line in Path(source).read_text(encoding="utf-8").splitlines()]
        print(table_of(names[0], [row for row in found if row.pop("study") == names[0]]))
    else:
        warnings.simplefilter("ignore")
        for name in names or STUDIES:
            for row in STUDIES[name](Path(source)):
                print(json.dumps({"study": name} | row, default=float), flush=True)
