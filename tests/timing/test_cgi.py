import torch
from cgi_graphs import load_noisy

from gpcd.timing.cgi import generated, large_graph, sampling_cost

CPU = torch.device("cpu")


def test_both_benchmarks_run_at_a_small_size():
    cost = sampling_cost(load_noisy(), CPU, repeats=1)
    assert cost["samples over passes"] == cost["50 samples, s"] / cost["50 forward passes, s"]
    found = large_graph(CPU, nodes=300, edges=900, classes=4)
    assert sum(name.endswith("peak GB") and value > 0 for name, value in found.items()) == 4


def test_the_generated_graph_has_the_stated_size_and_mostly_helpful_edges():
    data = generated(1000, 5000, 40)
    assert (*data.x.shape, data.num_edges) == (1000, 128, 10000)
    assert 0.6 < (data.y[data.edge_index[0]] == data.y[data.edge_index[1]]).float().mean() < 0.7
