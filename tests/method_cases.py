"""Small batches and methods, for the tests of single baselines."""

from dataclasses import replace
from functools import partial

import networkx as nx
import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

from builders import easy_graphs, loader_of
from gpcd.methods import Task
from gpcd.nn import ARMAEncoder
from gpcd.training import Trainer

CANDIDATES = torch.tensor([[1.0, 1, 0], [0, 2, 1], [1, 0, 1]]).repeat(4, 1)


def built(method_class, *, epochs=10, encoder=None, **settings):
    """A narrow method, a loader of twelve easy graphs, and their one batch."""
    torch.manual_seed(0)
    task = Task(6, CANDIDATES, epochs, encoder or partial(ARMAEncoder, widths=(8, 8)))
    loader = loader_of(easy_graphs(12), CANDIDATES)
    return method_class(task, **settings), loader, next(iter(loader))


def train(method, loader, epochs):
    """One step in each of these epochs, on shuffled graphs."""
    trainer = Trainer(lr=0.01)
    optimiser = trainer.optimiser(method)
    for epoch in epochs:
        method.eval().start_epoch(epoch, loader)
        trainer.steps(method, optimiser, loader.shuffled())


def moved_by(term, method):
    """The method's modules, two levels deep, to which a loss term sends a gradient."""
    method.zero_grad()
    term.backward(retain_graph=True)
    names = [n for n, p in method.named_parameters() if p.grad is not None and p.grad.any()]
    return {".".join(n.split(".")[: 1 + n.startswith(("network", "selector"))]) for n in names}


def assert_distributions_on_candidates(targets):
    torch.testing.assert_close(targets.sum(1), torch.ones(len(targets)))
    assert (targets >= 0).all() and not targets[CANDIDATES == 0].any()


def batch_of(*graphs):
    """A batch of networkx graphs on the nodes 0 to n - 1. A node's feature is its row."""
    data = []
    for graph in graphs:
        edges = torch.tensor(list(graph.to_directed().edges), dtype=torch.long).view(-1, 2).T
        data.append(Data(x=torch.zeros(len(graph), 1), edge_index=edges))
    batch = next(iter(loader_of(data, torch.ones(len(data), 2))))
    return replace(batch, x=torch.arange(len(batch.x)).float()[:, None], propagated=None)


def edges_of(batch):
    """The directed edges of a `batch_of`, or of a part of one, by the original rows."""
    return {tuple(pair) for pair in batch.x[:, 0].long()[batch.edge_index.T].tolist()}


random_graphs = st.builds(
    nx.gnp_random_graph, st.integers(1, 12), st.sampled_from([0, 0.2, 0.6]), st.integers(0, 99)
)
graph_lists = st.lists(random_graphs, min_size=1, max_size=3)
