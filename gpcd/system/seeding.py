"""Independent, named random streams derived from one seed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def derive_seed(seed: int, *stream: object) -> int:
    """A 32-bit seed for the stream of that name, such as `("epoch", 3)`."""
    name = "/".join(str(part) for part in (seed, *stream))
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4], "big")


def generator(seed: int, *stream: object) -> torch.Generator:
    """A CPU generator for the named stream, so that draws do not depend on the device."""
    return torch.Generator().manual_seed(derive_seed(seed, *stream))


@contextmanager
def seeded(seed: int, *stream: object, device: torch.device | None = None) -> Iterator[None]:
    """Put torch's global generators on the named stream, and restore them afterwards."""
    devices = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices):
        value = derive_seed(seed, *stream)
        torch.default_generator.manual_seed(value)
        for gpu in devices:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(value)
        yield
