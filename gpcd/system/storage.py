"""Atomic writes and safe reads. A reader sees the old file or the new one, never a part."""

import json
import os
import pickle
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from gpcd.errors import UserError, WriteError


def data_root() -> Path:
    """`GPCD_DATA`, or the platform's cache folder for this user."""
    return Path(os.environ.get("GPCD_DATA") or platformdirs.user_cache_dir("gpcd")).expanduser()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error."""
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        remedy = "Free some space, or choose another place,"
        if isinstance(error, PermissionError):
            remedy = "Close any program that has it open, such as Excel, or choose another place,"
        raise WriteError(
            f"Cannot write {path} ({error.strerror or error}). {remedy} and try again."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} as JSON: {error}") from error


def stored_fields(value: object, keys: str) -> dict[str, Any]:
    """These attributes of `value`. A format names its keys, so that no rename can change it."""
    return {key: getattr(value, key) for key in keys.split()}


def write_tensors(path: Path, content: Mapping[str, Any]) -> None:
    """Save tensors and plain Python values."""
    import torch

    with atomic_path(path) as temporary, temporary.open("wb") as file:
        try:
            torch.save(dict(content), file)
        except RuntimeError as error:  # with which torch hides the OSError of a failed write
            raise (error.__context__ or error) from None


def read_tensors(
    path: Path, remedy: str = "repeat its training command with force=true"
) -> dict[str, Any]:
    """Load what `write_tensors` saved, onto the CPU. No other kind of object is unpickled."""
    import torch

    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch reads without the checksums
                raise ValueError("A checksum fails.")
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    except (
        pickle.UnpicklingError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
        OSError,
    ) as error:
        raise UserError(
            f"{path} is damaged, or was not written by gpcd. Restore it, or {remedy}."
        ) from error
    if not isinstance(content, dict):
        raise UserError(f"{path} was not written by gpcd.")
    return content


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Save numeric arrays in one compressed `.npz` file."""
    with atomic_path(path) as temporary:
        np.savez_compressed(temporary, allow_pickle=False, **arrays)


def read_arrays(path: Path, newest: int) -> dict[str, Any]:
    """Load what `write_arrays` saved, if its `format_version` is at most `newest`."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {path} ({error}). Give a finished run.") from error
    check_version({k: v.item() for k, v in arrays.items() if v.ndim == 0}, newest, path)
    return arrays


def check_version(content: Any, newest: int, path: Path) -> None:
    """Refuse content that has no `format_version`, or one above `newest`."""
    version = content.get("format_version") if isinstance(content, Mapping) else None
    if not isinstance(version, int):
        raise UserError(f"{path} has no format_version, so it was not written by gpcd.")
    if version > newest:
        raise UserError(
            f"{path} has format version {version}, and this release reads up to {newest}. "
            "Upgrade gpcd."
        )
