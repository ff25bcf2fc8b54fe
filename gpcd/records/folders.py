"""A run's folder: who owns it, and how far the run has come.

`config.json` is written first and `result.json` last. `failure.json` says why the latest
attempt stopped, until the next one starts.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from gpcd.errors import UserError
from gpcd.records.record import (
    CONFIG,
    FAILURE,
    FORMAT_VERSION,
    RESULT,
    Record,
    read_record,
    write_record,
)
from gpcd.settings.checks import flatten
from gpcd.settings.groups import Config
from gpcd.system.storage import check_version, read_json, write_json

_LOCK = ".lock"


def derived_folder(root: str, labels: Sequence[str], seed: int, identity: Config) -> Path:
    """`root/<label>/.../seed<seed>-<hash of the identity>`."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    names = [re.sub(r"[^\w-]+", "_", label) for label in labels]
    return Path(root).expanduser().joinpath(*names, f"seed{seed}-{digest}")


def pin_data(folder: Path, digest: str) -> None:
    """Note which data a run trains on, and refuse to continue it on other data."""
    path = folder / "data.json"
    if path.exists() and read_json(path)["digest"] != digest:
        raise UserError(
            f"The data has changed since the run in {folder} began. Set another `out`, or delete "
            "that folder."
        )
    write_json(path, {"format_version": FORMAT_VERSION, "digest": digest})


@dataclass(frozen=True)
class Run:
    """One run of an experiment, ready to start.

    Attributes:
        folder: Where it writes.
        config: Its checked config.
        identity: The part of the config that decides its result. A folder serves one identity.
        work: Does or continues the work in the folder, and returns the content of the record.
    """

    folder: Path
    config: Config
    identity: Config
    work: Callable[[Config, Path], Record]

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT).is_file()

    @property
    def failure(self) -> str | None:
        """Why the latest attempt stopped, if it raised an error."""
        path = self.folder / FAILURE
        return read_json(path)["error"] if path.is_file() else None

    def execute(self) -> Record:
        """Start or continue the run. A finished one returns its record at once."""
        with self._claimed():
            if self.finished:
                return read_record(self.folder)
            try:
                content = self.work(self.config, self.folder)
                return write_record(
                    self.folder, {**content, "config": self.config, "identity": self.identity}
                )
            except Exception as error:
                self.note_failure(f"{type(error).__name__}: {error}")
                raise

    def note_failure(self, reason: str) -> None:
        write_json(self.folder / FAILURE, {"format_version": FORMAT_VERSION, "error": reason})

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        lock = FileLock(self.folder / _LOCK)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.check_folder()
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another process is running in {self.folder}. Wait for it, or set another `out`."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot write to {self.folder} ({error}). Set another `out`."
            ) from None
        try:
            self.check_folder()
            if not self.finished:
                for leftover in self.folder.glob(".partial-*"):
                    leftover.unlink()
                (self.folder / FAILURE).unlink(missing_ok=True)
                claim = {"identity": self.identity, "config": self.config}
                write_json(self.folder / CONFIG, {"format_version": FORMAT_VERSION, **claim})
            yield
        finally:
            lock.release()

    def check_folder(self) -> None:
        """Refuse a folder that holds another run's work, or anyone else's files."""
        names = {path.name for path in self.folder.glob("[!.]*")}
        if not names:
            return
        if CONFIG not in names:
            raise UserError(f"{self.folder} holds files but no run. Set `out` to a new folder.")
        stored = read_json(self.folder / CONFIG)
        check_version(stored, FORMAT_VERSION, self.folder / CONFIG)
        if stored["identity"] == self.identity or names <= {CONFIG, FAILURE}:
            return
        old = flatten(stored["config"]) | flatten(stored["identity"])
        new = flatten(self.config) | flatten(self.identity)
        keys = sorted({*flatten(stored["identity"]), *flatten(self.identity)})
        changes = [
            f"{k} was {old.get(k)}, is {new.get(k)}" for k in keys if old.get(k) != new.get(k)
        ]
        raise UserError(
            f"{self.folder} holds a run with a different config ({'; '.join(changes[:6])}). "
            "Set another `out`, or delete that folder."
        )
