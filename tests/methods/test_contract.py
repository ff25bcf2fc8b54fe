"""What every file in configs/method/ must do. A new file is covered as soon as it is there."""

import json
import warnings
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import count, islice

import numpy as np
import pytest
import torch
import yaml
from torch_geometric.data import Data

from builders import CPU, config_of, easy_graphs, easy_run, load_easy
from gpcd.experiments.graph.run import plan_run
from gpcd.graphs import GraphStore, Loader, PackedGraphs
from gpcd.methods import Knowledge
from gpcd.model.design import Design, store_for
from gpcd.model.stored import Model
from gpcd.settings.checks import defaults_of
from gpcd.settings.groups import target_of
from gpcd.training import Trainer


def read_group(group):
    paths = (path for path in (files("gpcd.configs") / group).iterdir() if path.suffix == ".yaml")
    return {path.stem: yaml.safe_load(path.read_text()) for path in sorted(paths)}


METHODS, ENCODERS = read_group("method"), read_group("encoder")
SHORT = ("trainer.epochs=8", "trainer.lr=0.01", "trainer.batch_size=48")
pytestmark = pytest.mark.filterwarnings("ignore:None of .* clusters")
every_method = pytest.mark.parametrize("name", METHODS)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@cache
def config_for(name):
    return easy_run("unused", f"method={name}", *SHORT).config


def run_of(name, folder, device, **changes):
    trainer = config_for(name)["trainer"] | {"deterministic": device == "cuda"}
    here = {"out": str(folder), "device": device, "trainer": trainer}
    return plan_run(config_for(name) | here | changes)


def outcome(run):
    """All that a run learned and measured."""
    history = [entry | {"seconds": 0} for entry in run.execute()["history"]]
    return history, Model.load(run.folder, "cpu").method.state_dict()


def assert_identical(run, other):
    (history, state), (other_history, other_state) = outcome(run), outcome(other)
    assert history == other_history
    torch.testing.assert_close(state, other_state, rtol=0, atol=0)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    @cache
    def finish(name, device):
        run = run_of(name, tmp_path_factory.mktemp(name), device)
        run.execute()
        return run

    return finish


@every_method
@pytest.mark.parametrize("device", DEVICES)
class TestRun:
    def test_learns_an_easy_task(self, name, device, finished):
        unseen = easy_graphs(150, seed=1)
        logits = Model.load(finished(name, device).folder).logits(PackedGraphs.from_data(unseen))
        assert (logits.argmax(1) == torch.cat([g.y for g in unseen])).float().mean() > 0.8

    def test_reloads(self, name, device, finished):
        folder = finished(name, device).folder
        with np.load(folder / "predictions.npz") as predictions:
            expected = torch.from_numpy(predictions["logits"])
        reloaded = Model.load(folder, device).logits(load_easy().graphs)
        torch.testing.assert_close(reloaded, expected, rtol=1e-4, atol=1e-4)

    def test_repeats_for_a_seed(self, name, device, finished, tmp_path):
        torch.rand(3)  # the caller's generator must not matter
        assert_identical(run_of(name, tmp_path, device), finished(name, device))

    def test_resumes_exactly(self, name, device, finished, tmp_path, monkeypatch):
        unbroken, steps, attempts = finished(name, device), Trainer.steps, count()

        def sometimes_interrupted(self, method, optimiser, batches):
            if next(attempts) not in (1, 5, 8):  # within the 2nd, 5th and 7th epoch
                return steps(self, method, optimiser, batches)
            steps(self, method, optimiser, islice(batches, 1))
            raise KeyboardInterrupt

        monkeypatch.setattr(Trainer, "steps", sometimes_interrupted)
        run = run_of(name, tmp_path, device)
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                run.execute()
        assert_identical(run, unbroken)
        assert next(attempts) == len(unbroken.execute()["history"]) + 3


def test_another_seed_gives_another_run(finished, tmp_path):
    with pytest.raises(AssertionError):
        assert_identical(run_of("arma", tmp_path, "cpu", seed=1), finished("arma", "cpu"))


@every_method
def test_the_file_lists_the_constructors_defaults(name):
    method, written = config_of(f"method={name}")["method"], METHODS[name]
    defaults = json.loads(json.dumps(defaults_of(target_of(method))))
    assert method.keys() == {"name", "_target_", *defaults}
    assert method["name"] == name
    variant = any(isinstance(e, str) and e in METHODS for e in written.get("defaults", ()))
    if not variant:
        assert {key: method[key] for key in defaults} == defaults


def awkward_graphs():
    """Weighted graphs. In fours and in order: a mixed batch, an edgeless one, and a single node."""
    random = torch.Generator().manual_seed(0)
    pairs = torch.combinations(torch.arange(12)).T
    none, one_way, loop = pairs[:, :0], torch.tensor([[0], [1]]), torch.tensor([[0], [0]])
    mixed = [(12, torch.cat([pairs, pairs.flip(0)], 1)), (3, one_way), (1, loop), (1, none)]
    return [
        Data(
            x=torch.randn(size, 6, generator=random),
            edge_index=edges,
            edge_weight=0.5 + torch.rand(edges.size(1), generator=random),
        )
        for size, edges in [*mixed, (1, none), (2, none), (11, none), (1, none), (1, none)]
    ]


def narrow(encoder):
    widths = {"widths": [8, 8], "hidden_channels": 8, "out_channels": 8}
    return {key: widths.get(key, value) for key, value in ENCODERS[encoder].items()}


def method_on(graphs, candidates, name, encoder="arma", device=CPU, epochs=2):
    design = Design.checked(config_for(name)["method"], narrow(encoder), ["mean", "max"])
    method = design.build(6, candidates, epochs, Knowledge(), seed=0).to(device)
    store = store_for(method, PackedGraphs.from_data(graphs), device)
    return method, Loader(store, torch.arange(len(graphs)), candidates, batch_size=4)


@every_method
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("encoder", "precision"),
    [("arma", "float32"), ("arma", "bfloat16"), ("gin", "float32"), ("gcn", "bfloat16"),
     ("sage", "float32")],
)  # fmt: skip
def test_trains_on_awkward_graphs(name, device, encoder, precision):
    candidates = torch.tensor([[1.0, 1, 0], [0, 2, 1], [1, 1, 1], [0, 0, 1]]).repeat(3, 1)[:9]
    device, trainer = torch.device(device), Trainer(lr=0.01, precision=precision)
    method, loader = method_on(awkward_graphs(), candidates, name, encoder, device)
    before = {key: p.detach().clone() for key, p in method.network.named_parameters()}
    optimiser = trainer.optimiser(method)
    with warnings.catch_warnings(), torch.random.fork_rng([]):
        warnings.filterwarnings("ignore", ".*ignores the graphs' edge weights")
        torch.manual_seed(0)
        for epoch in range(2):
            method.eval().start_epoch(epoch, loader)
            optimiser.refresh()
            terms = trainer.steps(method, optimiser, loader)
            assert all(term.isfinite() for term in terms.values()), terms
        logits = method.logits(loader)
    assert logits.shape == (9, 3) and logits.isfinite().all()
    assert all(parameter.isfinite().all() for parameter in method.parameters())
    assert not any(p.equal(before[key]) for key, p in method.network.named_parameters())


@every_method
def test_a_prediction_depends_on_its_graph_alone(name, finished):
    method, graphs = Model.load(finished(name, "cpu").folder, "cpu").method, easy_graphs(12, seed=2)
    loader = Loader.unlabelled(store_for(method, PackedGraphs.from_data(graphs), CPU))
    apart = replace(loader, batch_size=1, candidates=torch.eye(3).repeat(4, 1))
    torch.testing.assert_close(method.logits(apart), method.logits(loader), rtol=1e-4, atol=1e-4)


@every_method
def test_merging_nodes_changes_no_loss(name):
    spokes = [torch.stack([torch.zeros(n).long(), torch.arange(1, n + 1)]) for n in range(3, 7)]
    stars = [
        Data(x=torch.ones(e.size(1) + 1, 6), edge_index=torch.cat([e, e.flip(0)], 1))
        for e in spokes
    ]
    method, loader = method_on(stars, 1 - torch.eye(4), name)
    whole = GraphStore(PackedGraphs.from_data(stars), CPU)
    assert (loader.store.num_rows < whole.num_rows) == method.merges_nodes
    losses = []
    for store in (loader.store, whole):
        method, _ = method_on(stars, 1 - torch.eye(4), name)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            method.eval().start_epoch(0, replace(loader, store=store))
            losses.append(method.train().loss(next(iter(replace(loader, store=store)))))
    torch.testing.assert_close(*losses)
