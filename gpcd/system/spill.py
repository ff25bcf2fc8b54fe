"""Tensors that are made a part at a time, and lie on disk once they are large."""

import tempfile
from collections.abc import Iterable
from typing import IO

import numpy as np
import torch
from torch import Tensor

from gpcd.errors import WriteError
from gpcd.system.storage import data_root

_MOST_HELD = 2**27  # bytes of one tensor


class Rows:
    """Collects the parts of a tensor. Past 128 MiB they go to a nameless file in the cache.

    The whole is then mapped from that file, so the system keeps only as much of it in memory as
    there is room for. The file goes when the tensor does, also after a crash.
    """

    def __init__(self) -> None:
        self._parts: list[Tensor] = []
        self._file: IO[bytes] | None = None
        self._rows = self._bytes = 0

    def append(self, part: Tensor) -> None:
        """A CPU tensor. A part without rows may have any width."""
        if len(part) or not self._parts:
            self._parts = [*self._parts, part] if self._rows else [part]
            self._rows, self._bytes = self._rows + len(part), self._bytes + part.nbytes
        if self._bytes > _MOST_HELD:
            self._write()

    def whole(self) -> Tensor:
        if self._file is None:
            return torch.cat(self._parts) if len(self._parts) > 1 else self._parts[0]
        kind = self._parts[0].numpy()
        with self._file:
            mapped = np.memmap(self._file, kind.dtype, "c", shape=(self._rows, *kind.shape[1:]))
        return torch.from_numpy(mapped)

    def _write(self) -> None:
        try:
            data_root().mkdir(parents=True, exist_ok=True)
            self._file = self._file or tempfile.TemporaryFile(dir=data_root())  # noqa: SIM115
            for part in self._parts:
                self._file.write(part.contiguous().numpy().reshape(-1).data)
            self._file.flush()
        except OSError as error:
            raise WriteError(
                f"Over {self._bytes / 1e9:.1f} GB of features do not fit in {data_root()} "
                f"({error.strerror}). Free some space, or set GPCD_DATA to another folder."
            ) from error
        self._parts = [self._parts[0][:0].clone()]


def stacked(parts: Iterable[Tensor]) -> Tensor:
    """`torch.cat`, through `Rows`."""
    rows = Rows()
    for part in parts:
        rows.append(part)
    return rows.whole()
