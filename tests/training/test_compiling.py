import copy
from dataclasses import replace
from functools import partial

import pytest
import torch
from method_contract import HURRIED, method_on

from builders import easy_graphs, easy_run
from gpcd.graphs.padding import Shape
from gpcd.system.storage import read_tensors

CANDIDATES = torch.tensor([[1.0, 1, 0], [0, 2, 1], [1, 0, 1]]).repeat(4, 1)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("encoder", ["arma", "residual", "gine"])
@pytest.mark.parametrize("name", ["cc", "gpcd", "gpcd_plus"])
def test_padding_changes_no_loss_gradient_or_statistic(name, encoder):
    graphs = easy_graphs(12)
    for graph in graphs:
        graph.edge_attr = graph.x[graph.edge_index[0], :1]
    settings = HURRIED | {"readout": ["mean", "max", "sum"]}
    method, loader = method_on(graphs, CANDIDATES, name, encoder, **settings)
    for epoch in range(2):
        method.eval().start_epoch(epoch, loader)
    batch = next(iter(replace(loader, batch_size=5)))
    shape = Shape(5, len(batch.x) + 7, len(batch.adjacency.matrix.column) + 9)
    found = []
    for own in (batch, shape.pad(batch)):
        trained = copy.deepcopy(method).train()
        torch.manual_seed(0)
        terms = {k: v for k, v in trained.loss(own).items() if k != "cause"}  # that one is random
        sum(terms.values()).backward()
        slopes = [p.grad for p in trained.parameters() if p.grad is not None]
        found.append([terms, slopes, [b for b in trained.buffers() if b.is_floating_point()]])
    assert len(own.x) == shape.nodes and len(own.adjacency.transpose.value) == shape.edges
    torch.testing.assert_close(*found, atol=2e-4, rtol=1e-3)


@pytest.fixture
def traced(monkeypatch):
    """The graphs that the compiler is given. They run as they are."""
    graphs = []
    torch.compiler.reset()
    backend = lambda graph, _: graphs.append(graph) or graph.forward  # noqa: E731
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return graphs


@pytest.mark.parametrize(
    "own",
    [
        ("method=gpcd",),
        ("method=gpcd_plus", "committee=[cheap,network]", "resolve_folds=3", "+dataset.count=200"),
        ("method=cc", "encoder=gin"),
        ("method=dir",),
    ],
)
def test_a_compiled_run_trains_as_the_eager_one_does(tmp_path, traced, own):
    states = []
    for choice in ("false", "true"):
        short = "trainer.epochs=2", "trainer.lr=0.001", f"trainer.compile={choice}"
        easy_run(tmp_path / choice, *own, *short).execute()
        states.append(read_tensors(tmp_path / choice / "checkpoint.pt")["method"])
    torch.testing.assert_close(*states, atol=1e-4, rtol=0)
    once = "gpcd" in own[0] and torch.__version__ >= "2.13"  # older compilers split the graph
    assert len(traced) == 1 if once else traced
