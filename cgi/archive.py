"""The saved form of a fitted `CausalInference`: numeric arrays and JSON in one `.npz` file."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch.nn.parameter import is_lazy

from .errors import CGIError
from .neighbourhood import Array

FORMAT_VERSION = 3
"""Version 2 adds the array `votes` after a fit to posteriors.

Version 3 adds the assessment's `over_control`, and the model's own classes on the fitted graph
(`original` and `edges`), a summary of its `weights`, and the given `posteriors`. An older file has
none of these, and opens without them.
"""


def weight_summary(model: Any) -> list[float] | None:
    """The sum of the absolute values of each of a module's parameters. A function has none."""
    if not hasattr(model, "parameters"):
        return None
    return [float(p.detach().double().abs().sum()) for p in model.parameters() if not is_lazy(p)]


def same_weights(stored: list[float] | None, found: list[float] | None) -> bool:
    """Whether two summaries agree up to rounding, or one of them is missing."""
    if stored is None or found is None:
        return True
    return len(stored) == len(found) and np.allclose(stored, found, rtol=1e-4)


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write atomically: a reader sees the old file or the new one."""
    text = json.dumps({"format_version": FORMAT_VERSION, **header}, default=lambda n: n.item())
    content: dict[str, Any] = {"header": np.array(text), **arrays}
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            np.savez_compressed(file, **content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise CGIError(f"Cannot write {path}: {error}") from error
    finally:
        if temporary.exists():
            temporary.unlink()


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays. Nothing is unpickled."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive}
        header = json.loads(arrays.pop("header").item())
        newer = header["format_version"] > FORMAT_VERSION
    except OSError as error:
        raise CGIError(f"Cannot read {path}: {error}") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise CGIError(f"{path} is damaged, or was not written by CausalInference.save.") from error
    if newer:
        raise CGIError(
            f"{path} has format version {header['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade gpcd."
        )
    return header, arrays
