"""Does this machine's device compute what its CPU does, train, and resume?"""

import copy
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gpcd.cgi import APPNP, CausalInference, intervene, train_model
from gpcd.data import load_digits, noise
from gpcd.data.dataset import TEST, TRAIN
from gpcd.data.features import Features
from gpcd.data.splits import split_graphs
from gpcd.data.text.embedder import WordEmbedder, embedding_on
from gpcd.ensemble.member import Problem
from gpcd.estimators.nodes import NodeClassifier
from gpcd.estimators.presets import preset, recipe_settings
from gpcd.graphs import GraphStore, Loader
from gpcd.members.design import Design, store_for
from gpcd.members.network import GraphNetwork
from gpcd.methods import Knowledge
from gpcd.metrics import accuracy
from gpcd.model.pipeline import Plan, Prepared, learn
from gpcd.system.devices import has_half
from gpcd.system.seeding import generator
from gpcd.timing.cgi import generated
from gpcd.timing.graphs import Workload, epochs
from gpcd.timing.stock import STOCK_LAYERS
from gpcd.training import Trainer

_CPU = torch.device("cpu")
_ENCODERS = ("arma", "residual", "gine", "gcn", "gin", "sage")
_LARGEST_ERROR, _LARGEST_LOSS_GAP, _LEAST_ACCURACY = 2e-3, 0.05, 0.7


class Finding(NamedTuple):
    """`passed` is None for a measurement, and for a check that was skipped."""

    name: str
    passed: bool | None
    detail: str


def findings(device: torch.device, graphs: int, repeats: int) -> Iterator[Finding]:
    """Every check in turn, on so many digits. One that raises fails with its traceback."""
    data = _digits(graphs)
    checks: dict[str, Callable[[], tuple[bool | None, str]]] = {}
    for encoder in _ENCODERS:
        checks[f"Outputs and gradients: {encoder}"] = partial(_agrees, data, encoder, device)
    checks["Training a committee"] = partial(_trains, data, device)
    checks["Resuming"] = partial(_resumes, data, device)
    for precision in ("bfloat16", "float16"):
        checks[f"Training in {precision}"] = partial(_varied, data, device, precision=precision)
    checks["Compiling"] = partial(_varied, data, device, compile=True)
    checks["Causal inference"] = partial(_intervenes, device)
    checks["The node network"] = partial(_classifies_nodes, device)
    checks["The text encoder"] = partial(_embeds, device)
    for encoder in STOCK_LAYERS:
        checks[f"An epoch: {encoder}"] = partial(_timed, data, encoder, device, repeats)
    for name, check in checks.items():
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                outcome = check()
        except Exception:
            outcome = False, traceback.format_exc()
        yield Finding(name, *outcome)


@cache
def _digits(count: int) -> Prepared:
    """With one edge feature, the difference in ink between the ends."""
    dataset = load_digits()
    dataset = dataset.select(torch.arange(min(count, len(dataset))))
    source, target = dataset.graphs.edge_index()
    graphs = replace(
        dataset.graphs, edge_attr=(dataset.graphs.x[source] - dataset.graphs.x[target])[:, :1]
    )
    splits = split_graphs(dataset, generator(0, "split"), 0.1, 0.2)
    features, ready = Features.fit(graphs, (splits == TRAIN).nonzero().flatten(), "given")
    candidates = noise.random(dataset.y, dataset.num_classes, generator(0, "noise"))
    return Prepared(replace(dataset, graphs=graphs), features, ready, splits, candidates)


def _design(method: str, encoder: str) -> Design:
    return Design.checked(preset("method", method), preset("encoder", encoder), ["mean"])


def _agrees(data: Prepared, encoder: str, device: torch.device) -> tuple[bool, str]:
    """The tuned path on the device, against the encoder's plain PyG call on the CPU."""
    graphs, candidates = data.graphs.slice(0, 32), data.candidates[:32]
    shape = graphs.x.size(1), candidates, 1
    plain = _design("gpcd", encoder).build(*shape, Knowledge(), 0, edge_dim=graphs.edge_width)
    tuned, results = copy.deepcopy(plain).to(device), []
    layers = plain.network.encoder
    if "on_batch" in vars(type(layers)):
        attr = {"edge_attr": graphs.edge_attr} if encoder != "arma" else {}
        plain.network.nodes = lambda b: layers(b.x, graphs.edge_index(), **attr)  # type: ignore[method-assign, assignment]
    for method, store in (
        (plain, GraphStore(graphs, _CPU)),
        (tuned, store_for(tuned, graphs, device)),
    ):
        batch = next(iter(Loader(store, torch.arange(32), candidates)))
        torch.stack(list(method.loss(batch).values())).sum().backward()
        gradient = torch.cat([p.grad.flatten() for p in method.parameters() if p.grad is not None])
        results.append((method(batch).detach().cpu(), gradient.cpu()))
    output, slope = (float((a - b).norm() / a.norm()) for a, b in zip(*results, strict=True))
    passed = output < _LARGEST_ERROR and slope < 10 * _LARGEST_ERROR
    return passed, f"relative errors {output:.1e} and {slope:.1e}"


def _network(device: torch.device, count: int) -> GraphNetwork:
    settings = recipe_settings("strong")
    settings.update(epochs=count, deterministic=True)
    design = replace(_design("gpcd_plus", "residual"), readout=settings.pop("readout"))
    return GraphNetwork(design, Trainer(**settings, progress=False), device, folds=2)


def _trains(data: Prepared, device: torch.device) -> tuple[bool, str]:
    learned = learn(data, data.annotations(), Plan(_network(device, 5), ["cheap", "network"], 0))
    test, losses = data.splits == TEST, [entry["loss"] for entry in learned.training["history"]]
    right = accuracy(learned.fit.logits[test], data.dataset.y[test]) or 0
    detail = f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f}; test accuracy {right:.0%}"
    return losses[-1] < losses[0] and right > _LEAST_ACCURACY, detail


def _resumes(data: Prepared, device: torch.device) -> tuple[bool, str]:
    problem, network = Problem.of(data.annotations(), data.splits, 0), _network(device, 2)
    with tempfile.TemporaryDirectory() as folder:
        resumable = replace(network, folder=Path(folder))
        resumable.train(data.graphs, problem, stop_after=1)
        resumed = resumable.train(data.graphs, problem)
    gap = float((resumed.logits - network.train(data.graphs, problem).logits).abs().max())
    return gap < _LARGEST_ERROR, f"logits differ from an unbroken run's by {gap:.1e}"


def _varied(data: Prepared, device: torch.device, **change: Any) -> tuple[bool | None, str]:
    """Two epochs with one setting of the trainer changed, against two without."""
    if device.type == "cpu" and not has_half(change.get("precision", "float32")):
        return None, "skipped, since this CPU has no instructions for it"
    problem, plain = Problem.of(data.annotations(), data.splits, 0), _network(device, 2)
    plain = replace(plain, trainer=replace(plain.trainer, deterministic=False))
    varied = replace(plain, trainer=replace(plain.trainer, **change))
    before, after = (n.train(data.graphs, problem).result.history[-1] for n in (plain, varied))
    detail = "the loss is {loss:.3f}, and an epoch takes {seconds:.2f} s".format
    close = abs(after["loss"] / before["loss"] - 1) < _LARGEST_LOSS_GAP
    return close, f"{detail(**after)}; without it {detail(**before)}"


def _intervenes(device: torch.device) -> tuple[bool, str]:
    """A model trains on the device, and CGI's predictions there are compared with the CPU's."""
    data, part = generated(600, 2400, 3, 32), torch.arange(600) % 3
    placed = data.clone().to(device)
    model = train_model(partial(APPNP, 32, 3), placed, part == 0, epochs=30)
    found = CausalInference(model, samples=3).fit(placed, part == 1, part == 0).predict(placed)
    plain = intervene(copy.deepcopy(model).cpu(), data, 0)
    gap = float((found.isolated.cpu() - plain.isolated).abs().max())
    right = float((found.labels.cpu() == data.y)[part == 2].float().mean())
    passed = gap < _LARGEST_ERROR and right > _LEAST_ACCURACY
    return passed, f"isolated predictions differ by {gap:.1e}; test accuracy {right:.0%}"


def _classifies_nodes(device: torch.device) -> tuple[bool, str]:
    data, labelled = generated(200, 1000, 3, 32), torch.arange(200) % 2 == 0
    data.candidates = torch.eye(3)[data.y] * labelled[:, None]
    predicted = NodeClassifier(committee=["network"], device=device).fit(data).predict(data)
    right = float((torch.from_numpy(predicted) == data.y)[~labelled].float().mean())
    return right > _LEAST_ACCURACY, f"test accuracy {right:.0%}"


def _embeds(device: torch.device) -> tuple[bool | None, str]:
    """A small, untrained BERT on the device, against the CPU."""
    if not find_spec("transformers"):
        return None, "skipped, since the text extra is not installed"
    import transformers

    words, vectors = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "good", "film"], []
    sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 2}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.txt").write_text("\n".join(words), encoding="utf-8")
        config = transformers.BertConfig(vocab_size=len(words), **sizes)
        transformers.BertModel(config).save_pretrained(folder)
        for place in (_CPU, device):
            with embedding_on(str(place)):
                embedder = WordEmbedder(folder)
            vectors.append(embedder.embed(embedder.batches([words[5:]])[0])[1])
    gap = float((vectors[0] - vectors[1]).norm() / vectors[0].norm())
    return gap < _LARGEST_ERROR, f"relative error {gap:.1e}"


def _timed(data: Prepared, encoder: str, device: torch.device, repeats: int) -> tuple[None, str]:
    group = _design("arma", encoder).encoder
    found = epochs(Workload(data.graphs, data.candidates, group, Trainer(), device, repeats))
    tuned, stock = found["tuned epoch, s"], found["stock epoch, s"]
    return None, f"{tuned:.3f} s, against {stock:.3f} s in stock PyG ({stock / tuned:.1f} times)"
