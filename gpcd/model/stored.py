"""A trained classifier with all that it needs to label new graphs, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.data.features import Features
from gpcd.errors import UserError
from gpcd.graphs import Loader, PackedGraphs
from gpcd.methods import Knowledge, Method
from gpcd.model.design import Design, store_for
from gpcd.noise_model import NoiseModel
from gpcd.records.record import CONFIG
from gpcd.system.devices import resolve_device
from gpcd.system.storage import check_version, read_json, read_tensors, write_tensors

MODEL = "model.pt"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Model:
    """What a run leaves in `model.pt`.

    Attributes:
        method: The trained module.
        design: How to build it again.
        features: How a source's graphs become its input.
        class_names: The classes, in the order of the logits.
        reader: How files of new graphs are read; see `GraphDataset.reader`.
        trainer: The settings that it was trained with, as far as they are known.
    """

    method: Method
    design: Design
    features: Features
    class_names: list[str]
    reader: dict[str, Any]
    trainer: dict[str, Any] | None = None

    @property
    def device(self) -> torch.device:
        return next(self.method.parameters()).device

    def logits(self, graphs: PackedGraphs) -> Tensor:
        """`[G, D]` on the CPU, for graphs with the source's own features."""
        store = store_for(self.method, self.features.apply(graphs), self.device)
        return self.method.logits(Loader.unlabelled(store))

    def resolve(self, logits: Tensor, candidates: Tensor) -> Tensor:
        """P(class | graph, candidates), `[G, D]` like both arguments, on the CPU."""
        return self.method.resolve(logits.to(self.device), candidates.to(self.device)).cpu()

    def save(self, path: str | Path, **extra: Any) -> None:
        """Write tensors and plain values only. `extra` ones are kept beside the model's."""
        task = self.method.task
        content = {
            "format_version": FORMAT_VERSION,
            "design": asdict(self.design),
            "features": asdict(self.features),
            "class_names": self.class_names,
            "reader": self.reader,
            "task": {k: getattr(task, k) for k in ("num_features", "candidates", "epochs")},
            "knowledge": asdict(task.knowledge),
            "noise": task.noise and asdict(task.noise),
            "trainer": self.trainer,
            "state": {name: value.cpu() for name, value in self.method.state_dict().items()},
        }
        write_tensors(Path(path), content | extra)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        """Load a model's file, or the one in a run's folder."""
        path = Path(path).expanduser()
        if path.is_dir() and not (path := path / MODEL).is_file():
            raise UserError(f"{path.parent} is not a finished graph run: it has no {MODEL}.")
        content = read_tensors(path)
        check_version(content, FORMAT_VERSION, path)
        if "design" not in content:
            raise UserError(f"{path} is not a graph classifier. Give a run's folder or {MODEL}.")
        if content["format_version"] == 1:
            content = _from_version_1(content, path)
        design, knowledge = Design.checked(**content["design"]), Knowledge(**content["knowledge"])
        noise = content["noise"] and NoiseModel(**content["noise"])
        method = design.build(**content["task"], knowledge=knowledge, seed=0, noise=noise)
        method.restore(content["state"])
        method.to(resolve_device(device)).eval()
        features = Features(**content["features"])
        return cls(
            method, design, features, content["class_names"], content["reader"], content["trainer"]
        )


def _from_version_1(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """Version 1 has no noise model, which `Design.build` then fits, and no trainer's settings."""
    claim = path.with_name(CONFIG)
    in_run = path.name == MODEL and claim.is_file()
    trainer = (
        read_json(claim)["config"]["trainer"] if in_run else {"epochs": content["task"]["epochs"]}
    )
    return content | {"noise": None, "trainer": trainer}
