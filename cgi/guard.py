"""Run a model on other edges, and leave it as it was found."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

# With `cached=True`, PyG's layers keep these and ignore the edges they are given.
CACHES = ("_cached_edge_index", "_cached_adj_t", "_cached_x", "_cached_h")


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed the global generators that `preserved_random_state(device)` restores, and no other."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


@contextmanager
def preserved_random_state(device: torch.device) -> Iterator[None]:
    """Restore the global generators of Python, NumPy and torch afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def borrowed(model: Any, device: torch.device) -> Iterator[None]:
    """Evaluation mode, no gradients and no edge caches; everything is put back afterwards.

    A plain function hides the modules that it calls, so these are caught as they are called.
    """
    seen: set[nn.Module] = set()
    thread = threading.get_ident()
    with ExitStack() as stack:

        def adopt(root: Any, _inputs: Any = None) -> None:
            if isinstance(root, nn.Module) and root not in seen and threading.get_ident() == thread:
                for module in root.modules():
                    if module not in seen:
                        seen.add(module)
                        stack.enter_context(_evaluating(module))

        stack.enter_context(preserved_random_state(device))
        stack.enter_context(torch.no_grad())
        adopt(getattr(model, "__self__", model))
        stack.callback(nn.modules.module.register_module_forward_pre_hook(adopt).remove)
        yield


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """Switch one module, without its children, to uncached evaluation."""
    changes: dict[str, Any] = {"training": False}
    changes |= {name: None for name in CACHES if hasattr(module, name)}
    if len(changes) > 1 and hasattr(module, "cached"):
        changes["cached"] = False
    before = {name: getattr(module, name) for name in changes}
    # Evaluation mode freezes the usual statistics, but a custom layer may update its own.
    buffers = [
        (name, buffer, buffer.clone())
        for name, buffer in module.named_buffers(recurse=False)
        if not nn.parameter.is_lazy(buffer) and buffer.layout == torch.strided
    ]
    try:
        for name, value in changes.items():
            setattr(module, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(module, name, value)
        for name, buffer, content in buffers:
            setattr(module, name, buffer)
            if not torch.equal(buffer, content):
                buffer.copy_(content)
