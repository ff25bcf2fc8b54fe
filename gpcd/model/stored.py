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
from gpcd.system.devices import resolve_device
from gpcd.system.storage import check_version, read_tensors, write_tensors

MODEL = "model.pt"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    """What a run leaves in `model.pt`.

    Attributes:
        method: The trained module.
        design: How to build it again.
        features: How a source's graphs become its input.
        class_names: The classes, in the order of the logits.
        reader: How files of new graphs are read; see `GraphDataset.reader`.
    """

    method: Method
    design: Design
    features: Features
    class_names: list[str]
    reader: dict[str, Any]

    @property
    def device(self) -> torch.device:
        return next(self.method.parameters()).device

    def logits(self, graphs: PackedGraphs) -> Tensor:
        """`[G, D]` on the CPU, for graphs with the source's own features."""
        store = store_for(self.method, self.features.apply(graphs), self.device)
        return self.method.logits(Loader.unlabelled(store))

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
        design = Design.checked(**content["design"])
        method = design.build(
            **content["task"], knowledge=Knowledge(**content["knowledge"]), seed=0
        )
        method.restore(content["state"])
        method.to(resolve_device(device)).eval()
        features = Features(**content["features"])
        return cls(method, design, features, content["class_names"], content["reader"])
