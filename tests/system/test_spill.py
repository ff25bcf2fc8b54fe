import pytest
import torch
from torch_geometric.data import Data, Dataset

from builders import easy_graphs
from gpcd import PartialLabelClassifier
from gpcd.data import features
from gpcd.errors import UserError
from gpcd.graphs import from_pyg, pack
from gpcd.members import cheap
from gpcd.system import spill


def test_a_large_tensor_lies_in_a_file_that_leaves_no_trace(monkeypatch, tmp_path):
    monkeypatch.setenv("GPCD_DATA", str(tmp_path))
    monkeypatch.setattr(spill, "_MOST_HELD", 100)
    whole = torch.arange(120.0).view(3, 40).T
    found = spill.stacked([torch.empty(0, 7), *whole.split(7), torch.empty(0, 1)])
    assert found.equal(whole) and not found.untyped_storage().resizable()
    assert not [*tmp_path.iterdir()]


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPCD_DATA", str(tmp_path / "file"))
    monkeypatch.setattr(spill, "_MOST_HELD", 100)
    with pytest.raises(UserError, match=r"GB of features do not fit in .*GPCD_DATA"):
        spill.stacked([torch.zeros(99)])


def test_packing_in_chunks_changes_nothing(monkeypatch):
    graphs = [Data(x=torch.ones(1, 6))] * 4 + easy_graphs(9)
    for graph in graphs[4:]:
        graph.edge_attr = graph.x[graph.edge_index[0], :2]
    graphs[-1].edge_weight = torch.full((graphs[-1].num_edges,), 2.0)
    whole = pack(graphs)
    monkeypatch.setattr(from_pyg, "_AT_ONCE", 3)
    assert pack(iter(graphs)).digest() == whole.digest() and whole.edge_width == 2
    with pytest.raises(UserError, match="Graph 13 has 2 features per node, but graph 0 has 6"):
        pack([*graphs, Data(x=torch.ones(1, 2))])


class Lazy(Dataset):
    reads = 0

    def __init__(self, graphs):
        super().__init__()
        self.graphs = graphs

    def len(self):
        return len(self.graphs)

    def get(self, index):
        self.reads += 1
        return self.graphs[index].clone()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_lazy_set_is_read_once_and_gives_the_same_model_from_disk(monkeypatch):
    graphs, y = easy_graphs(60), [i % 3 for i in range(60)]
    model = PartialLabelClassifier(epochs=1, encoder_settings={"widths": [4]})
    expected = model.fit(graphs, y).predict_proba(graphs)
    monkeypatch.setattr(spill, "_MOST_HELD", 500)
    monkeypatch.setattr(features, "_CHUNK", 200)
    found = model.fit(lazy := Lazy(graphs), y).predict_proba(graphs)
    assert lazy.reads == 60 and found == pytest.approx(expected, abs=5e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_graphs_beyond_the_cheap_learners_sample_are_held_out_by_group(monkeypatch):
    monkeypatch.setattr(cheap, "_MOST_ITEMS", 50)
    taken, start = [], cheap.Workbench.__init__
    monkeypatch.setattr(
        cheap.Workbench, "__init__", lambda b, *a: start(b, *a) or taken.extend(b.items.tolist())
    )
    graphs, y = easy_graphs(150), [i % 3 for i in range(150)]
    groups = [i // 5 for i in range(150)]
    model = PartialLabelClassifier(committee=["cheap"]).fit(graphs, y, groups=groups)
    assert len(taken) == 50 and len({groups[i] for i in taken}) == 10
    assert model.score(graphs, y) > 0.95
