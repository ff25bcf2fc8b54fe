"""The tasks that every method must manage, on any device and with any encoder."""

import warnings
from functools import cache
from importlib.resources import files

import torch
import yaml
from torch_geometric.data import Data

from builders import CPU, config_of
from gpcd.graphs import Loader, pack
from gpcd.members.design import Design, store_for
from gpcd.methods import Knowledge
from gpcd.training import Holdout, Trainer


def read_group(group):
    paths = (path for path in (files("gpcd.configs") / group).iterdir() if path.suffix == ".yaml")
    return {path.stem: yaml.safe_load(path.read_text()) for path in sorted(paths)}


METHODS, ENCODERS = read_group("method"), read_group("encoder")
DISTINCT = [name for name, file in METHODS.items() if "_target_" in file]  # the rest are variants


@cache
def settings_of(name):
    return config_of(f"method={name}")["method"]


def method_on(graphs, candidates, name, encoder="arma", device=CPU, epochs=2, width=8, **changes):
    """A narrow method for graphs of 6 features, and a loader of them in fours."""
    widths = {"widths": [width, width], "hidden_channels": width, "out_channels": width}
    narrow = {key: widths.get(key, value) for key, value in ENCODERS[encoder].items()}
    settings = {key: changes.get(key, value) for key, value in settings_of(name).items()}
    design = Design.checked(settings, narrow, changes.get("readout", ["mean", "max"]))
    packed = pack(graphs)
    method = design.build(6, candidates, epochs, Knowledge(), 0, edge_dim=packed.edge_width)
    store = store_for(method.to(device), packed, device)
    return method, Loader(store, torch.arange(len(graphs)), candidates, batch_size=4)


@cache
def glyphs():
    """400 noisy paths through a 3 × 3 grid, one path for each of ten classes; and candidates.

    A node has its row and its column, so the classes' mean features differ little. As on digits, a
    young classifier confuses them, and a method that clings to its first guesses stays near 60%.
    """
    random, y = torch.Generator().manual_seed(0), torch.arange(400) % 10
    cells = torch.eye(3)[torch.randint(3, (10, 2, 10), generator=random)].transpose(1, 2).flatten(2)
    x = 2 * (cells[y] - 1 / 3) + 0.1 * torch.randn(400, 10, 6, generator=random)
    path = torch.stack([torch.arange(9), torch.arange(1, 10)])
    graphs = [Data(x=rows, edge_index=torch.cat([path, path.flip(0)], 1)) for rows in x]
    false = torch.rand(400, 10, generator=random) < 0.3
    return graphs, y, false.float().scatter(1, y[:, None], 1)


def glyph_accuracy(name, device=CPU, encoder="arma"):
    """On 80 unseen glyphs, at the best of 8 epochs."""
    graphs, y, candidates = glyphs()
    shape = {"epochs": 8, "width": 32, "readout": ["mean"], "sample_size": 256, "max_clusters": 61}
    method, loader = method_on(graphs, candidates[:320], name, encoder, device, **shape)
    seen = torch.eye(10)[y] if method.needs_true_labels else candidates
    train, val = (Loader(loader.store, i, seen[i], 80) for i in torch.arange(400).split(320))
    trainer = Trainer(epochs=8, lr=0.02, batch_size=40, progress=False)
    history = trainer.fit(method, train, Holdout(val, y[320:])).history
    return max(entry["val"]["accuracy"] for entry in history)


def awkward_graphs():
    """With edge weights and features. In fours: a mixed batch, an edgeless one, and one node."""
    random = torch.Generator().manual_seed(0)
    pairs = torch.combinations(torch.arange(12)).T
    none, one_way, loop = pairs[:, :0], torch.tensor([[0], [1]]), torch.tensor([[0], [0]])
    mixed = [(12, torch.cat([pairs, pairs.flip(0)], 1)), (3, one_way), (1, loop), (1, none)]
    return [
        Data(
            x=torch.randn(size, 6, generator=random),
            edge_index=edges,
            edge_weight=0.5 + torch.rand(edges.size(1), generator=random),
            edge_attr=torch.randn(edges.size(1), 2, generator=random),
        )
        for size, edges in [*mixed, (1, none), (2, none), (11, none), (1, none), (1, none)]
    ]


# With these, GPCD's variants reach their last phase in the second epoch.
HURRIED = {"pretrain_epochs": 1, "threshold": 0.01, "fit_steps": 2, "max_clusters": 5, "views": 2}


def check_awkward_training(name, encoder, device, precision="float32"):
    """Two epochs move every weight of the network, and leave all finite."""
    candidates = torch.tensor([[1.0, 1, 0], [0, 2, 1], [1, 1, 1], [0, 0, 1]]).repeat(3, 1)[:9]
    trainer = Trainer(lr=0.01, precision=precision)
    method, loader = method_on(awkward_graphs(), candidates, name, encoder, device, **HURRIED)
    before = {key: p.detach().clone() for key, p in method.network.named_parameters()}
    optimiser = trainer.optimiser(method)
    with warnings.catch_warnings(), torch.random.fork_rng([]):
        warnings.simplefilter("ignore", UserWarning)  # of edge weights, causes and teachers
        torch.manual_seed(0)
        for epoch in range(2):
            method.eval().start_epoch(epoch, loader)
            optimiser.refresh()
            terms = trainer.steps(method, optimiser, loader)
            assert all(term.isfinite() for term in terms.values()), terms
        method.eval().finish(loader)
        logits = method.logits(loader)
    assert logits.shape == (9, 3) and logits.isfinite().all()
    assert all(parameter.isfinite().all() for parameter in method.parameters())
    assert not any(p.equal(before[key]) for key, p in method.network.named_parameters())
