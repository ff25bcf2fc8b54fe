import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from data_files import edge_list

from gpcd.data import cache
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs

pytestmark = pytest.mark.usefixtures("web")
GRAPHS = PackedGraphs.from_edges(
    torch.arange(10.0).view(5, 2),
    torch.tensor([2, 1, 2]),
    torch.tensor([[0, 4], [1, 3]]),
    torch.tensor([0.5, 2]),
)


def test_built_once_for_each_setting():
    calls = []
    first = cache.prepared("set", {"a": 1, "b": 2}, calls.append)
    assert cache.prepared("set", {"b": 2, "a": 1}, calls.append) == first
    assert cache.prepared("set", {"a": 2, "b": 2}, calls.append) != first
    assert len(calls) == 2


def test_an_interrupted_build_is_not_served_and_finds_its_work():
    def interrupted(folder):
        (folder / "half").write_text("done")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.prepared("set", {}, interrupted)
    folder = cache.prepared("set", {}, lambda folder: (folder / "half").rename(folder / "whole"))
    assert (folder / "whole").read_text() == "done"


def test_a_parallel_run_waits_for_the_build(monkeypatch):
    building, waiting, calls = threading.Event(), threading.Event(), []
    monkeypatch.setattr(logging.getLogger(cache.__name__), "info", lambda *_: waiting.set())

    def build(folder):
        calls.append(folder)
        building.set()
        assert waiting.wait(60)

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(cache.prepared, "set", {}, build)
        assert building.wait(60)
        second = pool.submit(cache.prepared, "set", {}, build)
    assert first.result() == second.result() and len(calls) == 1


def test_an_unwritable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPCD_DATA", str(tmp_path / "file"))
    with pytest.raises(UserError, match="Set GPCD_DATA"):
        cache.prepared("set", {}, print)


def test_graphs_come_back_and_writes_do_not_reach_the_file(tmp_path):
    cache.save_graphs(tmp_path, GRAPHS)
    cache.load_graphs(tmp_path).x.zero_()
    for name, value in vars(cache.load_graphs(tmp_path)).items():
        assert value is getattr(GRAPHS, name) or torch.equal(value, getattr(GRAPHS, name))


def test_a_saved_selection(tmp_path):
    cache.save_selection(tmp_path, GRAPHS, torch.tensor([2, 1]))
    chosen = cache.load_graphs(tmp_path)
    assert chosen.x.tolist() == [[6, 7], [8, 9], [4, 5]]
    assert edge_list(chosen) == [(1, 0)] and chosen.weight.tolist() == [2]


def test_a_damaged_array_says_what_to_delete(tmp_path):
    cache.save_graphs(tmp_path, GRAPHS)
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-4])
    with pytest.raises(UserError, match=r"x\.npy is damaged.*Delete"):
        cache.load_graphs(tmp_path)
