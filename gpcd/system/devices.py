"""Choosing the device, and making it repeatable."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gpcd.errors import UserError


def resolve_device(name: str | torch.device) -> torch.device:
    """`auto` is CUDA where there is one, and otherwise the CPU."""
    name = str(name)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdecimal():
        raise UserError(f"device={name} is not known. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise UserError(
            f"device={name} is not available: torch sees {torch.cuda.device_count()} CUDA "
            "devices. Use device=auto or device=cpu."
        )
    return torch.device(name)


@contextmanager
def deterministic(enabled: bool) -> Iterator[None]:
    """Have torch use repeatable algorithms within the block, and warn where it has none."""
    before = torch.are_deterministic_algorithms_enabled()
    if not enabled or before:
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def describe_device(device: torch.device) -> dict[str, str | int]:
    """For a run's record."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    return {"device": name, "threads": torch.get_num_threads()}


def has_half(precision: str) -> bool:
    """Whether this CPU has instructions for that precision."""
    if precision == "float32":
        return True
    name = {"bfloat16": "_is_mkldnn_bf16_supported", "float16": "_is_mkldnn_fp16_supported"}
    return torch.backends.mkldnn.is_available() and getattr(torch.ops.mkldnn, name[precision])()
