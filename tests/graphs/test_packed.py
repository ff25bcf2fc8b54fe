import pytest
import torch
from torch_geometric.data import Data

from builders import easy_graphs, loader_of
from gpcd.errors import UserError
from gpcd.graphs import pack
from gpcd.graphs.sparse import concatenate, normalised, transposed


def edge_set(graph):
    return sorted(map(tuple, graph.edge_index.T.tolist()))


def test_selecting_gives_back_the_same_graphs():
    graphs, order = easy_graphs(12), [7, 0, 7, 11]
    chosen = pack(graphs).select(torch.tensor(order))
    for position, original in enumerate(order):
        assert torch.equal(chosen.to_data(position).x, graphs[original].x)
        assert edge_set(chosen.to_data(position)) == edge_set(graphs[original])


def test_chunks_partition_the_graphs():
    packed = normalised(pack(easy_graphs(30)))
    chunks = packed.chunks(size=25)
    assert len(chunks) > 5
    torch.testing.assert_close(vars(concatenate(chunks)), vars(packed))


def test_only_directed_graphs_get_a_transpose_of_their_own():
    undirected = pack(easy_graphs(5))
    assert transposed(undirected) is undirected
    cycle = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 0]]), num_nodes=3)
    reverse = transposed(pack([cycle]))
    assert edge_set(reverse.to_data(0)) == [(0, 2), (1, 0), (2, 1)]


def test_a_shuffled_pass_has_each_graph_once_with_its_own_candidates():
    graphs = easy_graphs(33)
    batches = list(loader_of(graphs, torch.arange(33.0)[:, None]).shuffled())
    assert [batch.num_graphs for batch in batches] == [32, 1]
    assert sorted(torch.cat([batch.sample_id for batch in batches]).tolist()) == list(range(33))
    for batch in batches:
        assert torch.equal(batch.candidates[:, 0].long(), batch.sample_id)
        assert torch.equal(batch.x, torch.cat([graphs[i].x for i in batch.sample_id]))


LOOP = torch.zeros(2, 1).long()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (Data(x=torch.zeros(0, 6)), "has no nodes"),
        (Data(x=torch.zeros(2, 5)), "has 5 features"),
        (Data(x=torch.full((1, 6), torch.nan)), "has a NaN"),
        (Data(x=torch.zeros(1, 6), edge_index=LOOP + 1), "has an edge to a node outside"),
        (Data(torch.zeros(1, 6), LOOP, edge_weight=-torch.ones(1)), "has a negative"),
        ("CCO", "is a str"),
    ],
)
def test_a_faulty_graph_is_named(graph, message):
    with pytest.raises(UserError, match=f"Graph 2 {message}"):
        pack([*easy_graphs(2), graph])
