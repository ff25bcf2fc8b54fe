"""Getting public files: from the cache, else `GPCD_MIRROR`, else their public source."""

import errno
import hashlib
import io
import os
import shutil
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpcd.data.cache import locked
from gpcd.errors import UserError
from gpcd.system.limits import check_unpacked
from gpcd.system.storage import atomic_path, data_root

_RETRIES = 2


@dataclass(frozen=True)
class RemoteFile:
    """A public file.

    Attributes:
        name: Its path within a mirror, and within the cache's `raw` folder.
        url: Its public source.
        sha256: Its hash, if the source is pinned.
        check: Otherwise a test of its content, which raises ValueError for a wrong file.
        in_archive: The URL serves a tar archive, which holds the file at any depth.
    """

    name: str
    url: str
    sha256: str | None = None
    check: Callable[[Path], None] | None = None
    in_archive: bool = False

    def verify(self, path: Path) -> None:
        if self.sha256 is not None and (found := file_hash(path)) != self.sha256:
            raise ValueError(f"its SHA-256 is {found}, not {self.sha256}")
        if self.check is not None:
            self.check(path)


def github(source: str, name: str) -> str:
    """The URL of a file, where `source` is `owner/repository/commit[/folder]`."""
    return f"https://raw.githubusercontent.com/{source}/{name}"


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(*files: RemoteFile) -> list[Path]:
    """The verified local path of each file. One error names all that cannot be had."""
    paths = [data_root() / "raw" / file.name for file in files]
    missing = []
    for file, path in zip(files, paths, strict=True):
        if faults := _provide(file, path):
            url = f"{file.url} (an archive that holds it)" if file.in_archive else file.url
            lines = [file.name, f"download: {url}", f"put it at: {path}", *faults]
            missing.append("  " + "\n    ".join(lines))
    if missing:
        raise UserError(
            "Could not get these files. Put each in its place, or set GPCD_MIRROR to a folder "
            "or URL that holds them under these names.\n" + "\n".join(missing)
        )
    return paths


def _provide(file: RemoteFile, path: Path) -> list[str]:
    """Make `path` a good copy of the file, or return what went wrong at each source."""
    if path.exists():
        try:
            file.verify(path)
        except ValueError as error:
            return [f"the copy there is wrong: {error}; replace or delete it"]
        return []
    mirror = os.environ.get("GPCD_MIRROR")
    sources = [f"{mirror.rstrip('/')}/{file.name}", file.url] if mirror else [file.url]
    faults = []
    with locked(path):
        if path.exists():
            return []
        for source in sources:
            try:
                with atomic_path(path) as temporary:
                    _copy(source, temporary)
                    if file.in_archive and source == file.url:
                        _keep_member(temporary, path.name)
                    file.verify(temporary)
            except (OSError, EOFError, ValueError, tarfile.TarError) as error:
                faults.append(f"tried {source}: {error}")
            else:
                return []
    return faults


def _keep_member(path: Path, name: str) -> None:
    """Replace a tar archive with its member of that name."""
    with tarfile.open(fileobj=io.BytesIO(path.read_bytes())) as archive:
        member = next((m for m in archive if m.isfile() and Path(m.name).name == name), None)
        if member is None or (stream := archive.extractfile(member)) is None:
            raise ValueError(f"the archive has no {name}")
        check_unpacked(member.size, path.stat().st_size, name)
        path.write_bytes(stream.read())


def _copy(source: str, target: Path) -> None:
    import pooch

    try:
        if source.startswith(("http://", "https://")):
            pooch.get_logger().setLevel("WARNING")
            files = pooch.create(
                target.parent,
                "",
                registry={target.name: None},
                urls={target.name: source},
                retry_if_failed=_RETRIES,
            )
            files.fetch(
                target.name, downloader=pooch.HTTPDownloader(sys.stderr.isatty(), chunk_size=2**16)
            )
        else:
            shutil.copyfile(Path(source.removeprefix("file://")).expanduser(), target)
    except OSError as error:  # as the errors of `requests` are
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise ValueError(str(error)) from error
