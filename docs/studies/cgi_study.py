"""Why the published chooser falls short of the slides: python docs/studies/cgi_study.py

The graphs have their public splits. Every figure is measured on the labelled nodes that are in no
part of that split, so no test label is read.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from torch_geometric.data import Data

from gpcd.cgi import APPNP, CausalInference, ChoiceModel, Evidence, intervene, train_model
from gpcd.cgi.choice import SVM_GRID
from gpcd.cgi.chooser import Context, Examples
from gpcd.cgi.neighbourhood import Neighbourhood
from gpcd.data.dataset import TRAIN, UNKNOWN, VAL
from gpcd.data.nodes import add_cross_edges, load_planetoid, split_nodes

GRAPHS = [("citeseer", 0.1), ("citeseer", 0.3), ("citeseer", 0.5), ("cora", 0), ("citeseer", 0)]
GRAPHS += [("pubmed", 0)]
SEEDS = range(100, 104)
FOLDS, MOST_NODES = 4, 4000


def study(name: str, share: float, seed: int) -> dict[str, float]:
    dataset = add_cross_edges(load_planetoid(name), share, seed)
    parts = split_nodes(dataset, "public")
    train, held_out = parts == TRAIN, parts == VAL
    spare = np.flatnonzero((parts == UNKNOWN) & (dataset.y != UNKNOWN))[:MOST_NODES]
    given = dataset.y.masked_fill(~(train | held_out), UNKNOWN)
    data, truth = Data(x=dataset.x, edge_index=dataset.edge_index, y=given), dataset.y.numpy()
    build, found = partial(APPNP, dataset.x.size(1), dataset.num_classes), {}

    def accuracy(evidence: Evidence, chooser: object) -> float:
        cgi = CausalInference(evidence, chooser, assessment_folds=0).fit(data, held_out, train)
        return (cgi.predict(data).labels.numpy() == truth)[spare].mean()

    for epoch, mask in (("last", None), ("best", held_out)):
        model = train_model(build, data, train, seed=seed, validation_mask=mask)
        evidence = intervene(model, data, seed=seed)
        original = (evidence.original.argmax(1).numpy() == truth)[spare].mean()
        found[f"Original, {epoch} epoch"] = original
        found[f"Gain of `svm`, {epoch} epoch"] = accuracy(evidence, "svm") - original
    found["... with C = 1, γ = 0.1, no search"] = accuracy(evidence, SVC(C=1, gamma=0.1)) - original
    found["... with the best C and γ in hindsight"] = max(
        accuracy(evidence, SVC(**setting)) - original for setting in ParameterGrid(SVM_GRID)
    )
    context = Context(evidence, Neighbourhood(data), given.numpy())
    seen, more = (ChoiceModel().examples(context, n) for n in (np.flatnonzero(held_out), spare))
    more, hits = Examples(more.inputs, more.original, more.isolated, truth[spare]), 0
    for fold in range(FOLDS):
        scored, chooser = np.arange(len(more)) % FOLDS == fold, ChoiceModel()
        chooser.fit(Examples.join([seen, more[~scored]]), seed)
        hits += (chooser.predict(more[scored]) == more.labels[scored]).sum()
    found["... with 2.6 to 7 times the labels"] = hits / len(more) - original
    return found


if __name__ == "__main__":
    columns = {
        name + f", +{share:.0%}" * bool(share): pd.DataFrame(
            [study(name, share, seed) for seed in SEEDS]
        ).mean()
        for name, share in GRAPHS
    }
    print((100 * pd.DataFrame(columns)).to_markdown(floatfmt=".1f"))
