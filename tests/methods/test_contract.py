"""What every file in configs/method/ must do. A new file is covered as soon as it is there."""

import json
from dataclasses import replace
from functools import cache
from itertools import count, islice

import numpy as np
import pytest
import torch
from method_contract import (
    DISTINCT,
    ENCODERS,
    METHODS,
    check_awkward_training,
    glyph_accuracy,
    method_on,
    settings_of,
)
from torch_geometric.data import Data

from builders import CPU, easy_graphs, easy_run, load_easy
from gpcd.experiments.graph.run import plan_run
from gpcd.graphs import GraphStore, Loader, pack
from gpcd.members.design import Design, store_for
from gpcd.model.stored import Model
from gpcd.settings.checks import defaults_of
from gpcd.settings.groups import target_of
from gpcd.training import Trainer

SHORT = ("trainer.epochs=8", "trainer.lr=0.01", "trainer.batch_size=16", "+dataset.count=40")
pytestmark = pytest.mark.filterwarnings("ignore:None of .* clusters", "ignore:The teacher")
every_method = pytest.mark.parametrize("name", METHODS)
HALVED = ("gcn", "gine")  # the encoders that train in half precision here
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
    def test_learns_ten_classes_that_look_alike(self, name, device):
        least = 0.6 if name == "disc" else 0.8  # its linear heads need more than these 64 steps
        assert glyph_accuracy(name, torch.device(device)) > least

    def test_reloads(self, name, device, finished):
        folder = finished(name, device).folder
        with np.load(folder / "predictions.npz") as predictions:
            expected = torch.from_numpy(predictions["logits"])
        reloaded = Model.load(folder, device).logits(load_easy(40).graphs)
        torch.testing.assert_close(reloaded, expected, rtol=1e-4, atol=1e-4)

    def test_repeats_for_a_seed_and_resumes_exactly(
        self, name, device, finished, tmp_path, monkeypatch
    ):
        unbroken, steps, attempts = finished(name, device), Trainer.steps, count()

        def sometimes_interrupted(self, method, optimiser, batches):
            if next(attempts) not in (1, 5, 8):  # within the 2nd, 5th and 7th epoch
                return steps(self, method, optimiser, batches)
            steps(self, method, optimiser, islice(batches, 1))
            raise KeyboardInterrupt

        monkeypatch.setattr(Trainer, "steps", sometimes_interrupted)
        torch.rand(3)  # the caller's generator must not matter
        run = run_of(name, tmp_path, device)
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                run.execute()
        assert_identical(run, unbroken)
        assert next(attempts) == len(unbroken.execute()["history"]) + 3


@pytest.mark.parametrize("name", ["dir", "ciga", "pico", "gpcd_fitted"])
def test_second_passes_and_extractions_leave_batch_norms_fit_to_predict(name):
    assert glyph_accuracy(name, encoder="residual") > 0.8


def test_another_seed_gives_another_run(finished, tmp_path):
    with pytest.raises(AssertionError):
        assert_identical(run_of("arma", tmp_path, "cpu", seed=1), finished("arma", "cpu"))


@every_method
def test_the_file_lists_the_constructors_defaults(name):
    method = {k: v for k, v in settings_of(name).items() if k not in ("note", "search")}
    defaults = json.loads(json.dumps(defaults_of(target_of(method))))
    assert method.keys() == {"name", "_target_", *defaults}
    assert method["name"] == name
    if name in DISTINCT:
        assert {key: method[key] for key in defaults} == defaults


@every_method
def test_the_search_space_is_valid_and_holds_the_defaults(name):
    method = settings_of(name)
    for key, space in method.get("search", {}).items():
        if isinstance(space, dict):
            assert space["low"] <= method[key] <= space["high"], key
            space = [space["low"], space["high"]]
        else:
            assert space is None or method[key] in space, key
        for value in space or ():
            Design.checked(method | {key: value}, ENCODERS["arma"], ["mean"])


@pytest.mark.parametrize("name", DISTINCT)
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("encoder", "precision"),
    [("arma", "bfloat16"), *((e, "bfloat16" if e in HALVED else "float32") for e in ENCODERS)],
)
def test_trains_on_awkward_graphs(name, device, encoder, precision):
    check_awkward_training(name, encoder, torch.device(device), precision)


@every_method
def test_a_prediction_depends_on_its_graph_alone(name, finished):
    method, graphs = Model.load(finished(name, "cpu").folder, "cpu").method, easy_graphs(12, seed=2)
    loader = Loader.unlabelled(store_for(method, pack(graphs), CPU))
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
    whole = GraphStore(pack(stars), CPU)
    assert (loader.store.num_rows < whole.num_rows) == method.merges_nodes
    losses = []
    for store in (loader.store, whole):
        method, _ = method_on(stars, 1 - torch.eye(4), name)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            method.eval().start_epoch(0, replace(loader, store=store))
            losses.append(method.train().loss(next(iter(replace(loader, store=store)))))
    torch.testing.assert_close(*losses)
