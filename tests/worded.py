"""Small sentences whose words, ids and classes would break a page or a plot that trusted them."""

import torch

from builders import EASY, config_of, easy_graphs
from gpcd.data import GraphDataset
from gpcd.experiments.graph.run import plan_run
from gpcd.graphs import pack

SCRIPT, FORMULA, BROKEN = "<script>alert(1)</script>", "$x_1$", r"$\bad{$"
CLASSES = ["<b>a&b</b>", "$y^2$", BROKEN]


def load_worded(count: int = 90, classes: int = 3, text: bool = True) -> GraphDataset:
    graphs = easy_graphs(count, classes)
    packed, y = pack(graphs), torch.cat([graph.y for graph in graphs])
    nodes = range(len(packed.x))
    return GraphDataset(
        packed,
        CLASSES,
        y,
        ids=[f'="><img src={graph}>' for graph in range(count)],
        node_names=[(SCRIPT, FORMULA, BROKEN, "Good")[node % 4] for node in nodes],
        causal_nodes=None if text else torch.tensor([node % 2 == 0 for node in nodes]),
        reader={"kind": "sentences" if text else "numeric", "width": 6},
    )


def train(*overrides):
    """The folder of a quick run: on the worded graphs, unless the first override names others."""
    worded = (*EASY, "dataset._target_=worded.load_worded")
    data = EASY[-2:] if overrides[0].startswith("dataset=") else worded
    quick = ("encoder.widths=[8]", "trainer.epochs=7", "trainer.lr=0.03", "trainer.average=0")
    run = plan_run(config_of(*data, *quick, *overrides))
    run.execute()
    return run.folder
