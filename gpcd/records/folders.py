"""A run's folder: who owns it, and how far the run has come.

`config.json` is written first and `result.json` last. `failure.json` says why the latest
attempt stopped, until the next one starts.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from gpcd.errors import UserError
from gpcd.records.identity import IMMATERIAL, Identity
from gpcd.records.record import (
    CLAIM_VERSION,
    CONFIG,
    FAILURE,
    FORMAT_VERSION,
    RESULT,
    Record,
    read_claim,
    read_record,
    write_record,
)
from gpcd.records.trackers import tracking
from gpcd.settings.checks import without
from gpcd.settings.groups import Config
from gpcd.system.storage import read_json, write_json

Work = Callable[[Config, Path], Record]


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
        folder: Where it writes. A folder serves one identity.
        work: Does or continues the work in the folder, and returns the content of the record.
    """

    folder: Path
    identity: Identity
    work: Work

    @classmethod
    def placed(cls, identity: Identity, labels: Sequence[str], work: Work) -> Self:
        """The run in its `out`, or else in `<runs>/<label>/.../seed<seed>-<hash>`.

        A folder there that holds this run is taken whatever its hash. A new one is named by the
        identity's outline or, if a run with other defaults has that name, by all its settings.
        """
        config = identity.config
        if config["out"]:
            return cls(Path(config["out"]).expanduser(), identity, work)
        names = [re.sub(r"[^\w-]+", "_", label) for label in labels]
        parent, seed = Path(config["runs"]).expanduser().joinpath(*names), f"seed{config['seed']}"
        everything = identity.outline | without(config, [*IMMATERIAL, "dataset.path"])
        short, full = (parent / f"{seed}-{hashed(own)}" for own in (identity.outline, everything))
        for folder in dict.fromkeys([short, *sorted(parent.glob(f"{seed}-*"))]):
            if (run := cls(folder, identity, work)).claim:
                return run
        return cls(full if read_claim(short) and _has_work(short) else short, identity, work)

    @property
    def config(self) -> Config:
        return self.identity.config

    @property
    def claim(self) -> Record | None:
        """The folder's `config.json`, if it was this run that wrote it."""
        claim = read_claim(self.folder)
        return claim if claim and not self.identity.differences(claim) else None

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT).is_file()

    def began_before(self, version: int) -> bool:
        """Whether the folder holds unfinished work from before that version of `config.json`."""
        claim = None if self.finished else self.claim
        return claim is not None and claim["format_version"] < version and _has_work(self.folder)

    @property
    def failure(self) -> str | None:
        """Why the latest attempt stopped, if it raised an error."""
        path = self.folder / FAILURE
        return read_json(path)["error"] if path.is_file() else None

    def set_aside(self) -> Path | None:
        """Move the run that the folder holds, if any, to `.replaced` beside it. Returns its place.

        Tables pass over that folder, so that no seed counts twice.
        """
        if read_claim(self.folder) is None:
            return None
        folder = self.folder.resolve()
        places = (folder.parent / ".replaced" / f"{folder.name}-{n}" for n in count(1))
        place = next(place for place in places if not place.exists())
        with self._locked():
            place.mkdir(parents=True)
            for path in sorted(folder.glob("[!.]*"), key=lambda path: path.name == CONFIG):
                path.rename(place / path.name)
        return place

    def execute(self) -> Record:
        """Start or continue the run. A finished one returns its record at once."""
        with self._claimed():
            if self.finished:
                return read_record(self.folder)
            try:
                with tracking(self.folder, self.config) as content:
                    content |= self.work(self.config, self.folder)
                    return write_record(self.folder, content | self._description)
            except Exception as error:
                with suppress(OSError):  # on a full disk, the first error is the one to report
                    self.note_failure(f"{type(error).__name__}: {error}")
                raise

    def note_failure(self, reason: str) -> None:
        write_json(self.folder / FAILURE, {"format_version": FORMAT_VERSION, "error": reason})

    @property
    def _description(self) -> Record:
        return {"config": self.config, "identity": self.identity.outline}

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = FileLock(self.folder / ".lock")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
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
            yield
        finally:
            lock.release()

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        self.check_folder()  # before the lock leaves a file in someone else's folder
        with self._locked():
            self.check_folder()
            if not self.finished:
                for leftover in self.folder.rglob(".partial-*"):
                    leftover.unlink()
                (self.folder / FAILURE).unlink(missing_ok=True)
                fresh = {"format_version": CLAIM_VERSION, **self._description}
                write_json(self.folder / CONFIG, self.claim or fresh)
            yield

    def check_folder(self) -> None:
        """Refuse a folder that holds another run's work, or anyone else's files."""
        claim = read_claim(self.folder)
        if claim is None and any(self.folder.glob("[!.]*")):
            raise UserError(f"{self.folder} holds files but no run. Set `out` to a new folder.")
        if claim and _has_work(self.folder) and (changes := self.identity.differences(claim)):
            raise UserError(
                f"{self.folder} holds a run with a different config ({'; '.join(changes[:6])}). "
                "Set another `out`, or delete that folder."
            )


Planner = Callable[[Config], Run]


def hashed(settings: Config) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]


def _has_work(folder: Path) -> bool:
    return any(path.name not in (CONFIG, FAILURE) for path in folder.glob("[!.]*"))
