"""The figures that look inside trained models: the GPCD paper's 3, 4, 5, 9 and 10, and an AUC."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np
import torch

from gpcd.data import read_new_graphs
from gpcd.data.dataset import TEST, TRAIN, VAL
from gpcd.data.text.lexicon import sentiment_words
from gpcd.errors import UserError
from gpcd.explain import NodeEvidence, causal_auc
from gpcd.explain.evidence import evidence_of, kind_for
from gpcd.explain.inputs import batches
from gpcd.model.stored import Model
from gpcd.records.record import Record
from gpcd.reporting.figures.evidence import example_figure, feature_figure
from gpcd.reporting.figures.examples import KINDS
from gpcd.reporting.figures.scores import Bars, bar_figure
from gpcd.reporting.figures.series import budget, by_data, by_method, only
from gpcd.reporting.inspection.examples import explained, is_text, of_each_class, sampled
from gpcd.reporting.inspection.finished import Revisited, revisit
from gpcd.reporting.papers.score_figures import ONE_DATA_SET, Drawn

_PARTS = {TRAIN: "Training", VAL: "Validation", TEST: "Test"}
Measures = dict[str, float]


def shaded(
    records: Sequence[Record], split: int, count: int, device: str, new: str | None, draw: int
) -> Drawn:
    """Figures 3, 9 and 10: graphs of one split, or the first at the path `new`, for one run."""
    data_title, runs = only(by_data(records), ONE_DATA_SET)
    method, (record, *_) = only(by_method(runs), "one with method= or where=, or one run's folder")
    if new is None:
        run = revisit(record, device)
        model, dataset, ready = run.model, run.data.dataset, run.data.graphs
        graphs = of_each_class(_members(run, split), run.logits.argmax(1), count, draw)
        which = f"{_PARTS[split]} graphs, drawn at random for each predicted class."
    else:
        model = Model.load(record["folder"], device)
        dataset = read_new_graphs(new, model.reader)
        ready, graphs = model.features.apply(dataset.graphs), list(range(len(dataset)))[:count]
        which = f"New graphs: {len(graphs)} of {len(dataset)}."
    note = (
        f"{which} Orange speaks for the predicted class and blue against it, relative to each "
        f"graph's strongest node. The evidence is {KINDS[kind_for(model.method, 'auto')]}."
    )
    note += "" if dataset.causal_nodes is None else " The truly causal nodes have a black ring."
    title = f"{method} on {data_title}, seed {record['config']['seed']}"
    return Drawn(example_figure(explained(model, dataset, ready, graphs), title, note))


def sentiment_focus(records: Sequence[Record], device: str) -> Drawn:
    """Figure 4: how often a test sentence's top word is in the lexicon."""

    def measure(run: Revisited) -> tuple[Measures, Measures]:
        dataset, test = run.data.dataset, _members(run, TEST)
        if dataset.node_names is None or not is_text(dataset):
            raise UserError("Figure 4 is about sentences. Choose such a data set with dataset=.")
        words = [dataset.node_names[node] for node in dataset.graphs.nodes_of(test).tolist()]
        evidence = evidence_of(run.model.method, run.data.graphs.select(test))
        top, chance, ceiling = focus_rates(evidence, words, sentiment_words())
        mark = " (saliency)" if evidence.kind == "saliency" else ""
        return {mark: top}, {"a random word": chance, "sentences that have one": ceiling}

    panels = _measured(records, device, measure)
    note = (
        "The top word has the largest absolute evidence, summed over classes. Sentiment words are "
        f"those of the VADER lexicon. {budget(records)}"
    )
    return Drawn(bar_figure(panels, "Test sentences topped by a sentiment word", note), panels)


def focus_rates(
    evidence: NodeEvidence, words: Sequence[str], lexicon: Collection[str]
) -> tuple[float, float, float]:
    """The share of sentences whose top word, a random word, and any word is in the lexicon."""
    listed = torch.tensor([float(word.lower() in lexicon) for word in words])
    sizes, strength = evidence.node_ptr.diff().tolist(), evidence.strength
    rates = [
        [own[scores == scores.max()].mean(), own.mean(), own.max()]
        for own, scores in zip(listed.split(sizes), strength.split(sizes), strict=True)
    ]
    top, chance, ceiling = torch.tensor(rates).mean(0).tolist()
    return top, chance, ceiling


def recovery(records: Sequence[Record], count: int, device: str) -> Drawn:
    """How well the evidence finds the causal nodes of at most `count` test graphs a run."""

    def measure(run: Revisited) -> tuple[Measures, Measures]:
        dataset, test = run.data.dataset, sampled(_members(run, TEST), count)
        if dataset.causal_nodes is None:
            raise UserError("This figure needs known causal nodes. Choose them with dataset=motif.")
        method, graphs = run.model.method, run.data.graphs.select(test)
        scores: dict[str, torch.Tensor] = {}
        for kind in dict.fromkeys([kind_for(method, "auto"), kind_for(method, "saliency")]):
            evidence, name = evidence_of(method, graphs, kind), f": {kind.replace('_', ' ')}"
            scores |= {name: evidence.strength, f"{name}, signed": evidence.for_predicted}
        causal = dataset.causal_nodes[dataset.graphs.nodes_of(test)]
        areas = {name: causal_auc(own, causal, graphs.node_ptr) for name, own in scores.items()}
        return areas, {"chance": 0.5}

    panels = _measured(records, device, measure)
    note = (
        "The chance that a causal node outscores another node of its test graph: by its absolute "
        "evidence summed over classes, or, signed, by its evidence for the predicted class. "
        f"Saliency is gradient times input. {budget(records)}"
    )
    return Drawn(bar_figure(panels, "AUC", note), panels)


def _measured(
    records: Sequence[Record],
    device: str,
    measure: Callable[[Revisited], tuple[Measures, Measures]],
) -> list[Bars]:
    """A panel for each data set. `measure` gives a run's scores, and its data's levels."""
    panels = []
    for title, runs in by_data(records).items():
        scores, levels = defaultdict(list), {}
        for label, own in by_method(runs).items():
            for record in own:
                found, levels[record["config"]["seed"]] = measure(revisit(record, device))
                for mark, score in found.items():
                    scores[label + mark].append(score)
        names = next(iter(levels.values()))
        means = {name: float(np.mean([own[name] for own in levels.values()])) for name in names}
        panels.append(Bars(title, scores, means))
    return panels


@torch.no_grad()
def feature_maps(records: Sequence[Record], count: int, device: str) -> Drawn:
    """Figure 5: t-SNE of at most `count` training and `count` test graphs, for one seed."""
    title, runs = only(by_data(records), ONE_DATA_SET)
    series = {name: {r["config"]["seed"]: r for r in own} for name, own in by_method(runs).items()}
    if not (shared := set.intersection(*map(set, series.values()))):
        raise UserError(f"These have no seed in common: {'; '.join(series)}. Choose with method=.")
    seed, features = min(shared), {}
    for name, seeds in series.items():
        run = revisit(seeds[seed], device)
        graphs = torch.cat([sampled(run.members(split), count) for split in (TRAIN, TEST)])
        method, accuracy = run.model.method, seeds[seed]["test_accuracy"]
        parts = [method.embed(batch) for batch in batches(method, run.data.graphs.select(graphs))]
        label = name if accuracy is None else f"{name} (test {accuracy:.1%})"
        features[label] = torch.cat(parts).float().cpu().numpy()
    splits, dataset = run.data.splits[graphs].numpy(), run.data.dataset
    rows = {f"{_PARTS[s]} graphs ({(splits == s).sum()})": splits == s for s in np.unique(splits)}
    note = (
        f"{title}, seed {seed}. t-SNE of the features that each classifier reads, coloured by the "
        "true class. A column's rows share one map."
    )
    return Drawn(
        feature_figure(features, dataset.y[graphs].numpy(), rows, dataset.class_names, note)
    )


def _members(run: Revisited, split: int) -> torch.Tensor:
    if not len(graphs := run.members(split)):
        raise UserError(
            f"This figure shows {_PARTS[split].lower()} graphs, and the run has none. "
            "Figure 9 shows training graphs."
        )
    return graphs
