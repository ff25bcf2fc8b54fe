"""The files of a folder or a zip archive, read alike. Nothing is unpacked to disk."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import IO, Any

import charset_normalizer

from gpcd.errors import UserError
from gpcd.system.limits import MAX_TEXT_BYTES, check_unpacked, most_unpacked

# RuntimeError is how zipfile reports a password or an unknown compression.
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@dataclass(frozen=True)
class File:
    """The file at `path`, or the `member` of the zip archive there."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path if self.member is None else self.path / self.member.lstrip("/"))

    @property
    def name(self) -> str:
        return PureWindowsPath(self.member).name if self.member else self.path.name

    @property
    def suffix(self) -> str:
        """That of the content: `.csv` for `a.csv.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            if self.member is None:
                with self.path.open("rb") as stream:
                    yield stream
            else:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                    about = archive.getinfo(self.member)
                    check_unpacked(about.file_size, about.compress_size, self)
                    yield member
        except _UNREADABLE as error:
            raise UserError(f"Cannot read {self}: {error}") from error

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            if not self.name.lower().endswith(".gz"):
                return stream.read(size)
            most = most_unpacked(packed := self.path.stat().st_size)
            content = gzip.GzipFile(fileobj=stream).read(most + 1 if size < 0 else size)
        check_unpacked(len(content), packed, self)
        return content

    def text(self) -> io.TextIOWrapper:
        """The file's text, with its own line endings."""
        if self.path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{self} is past the limit of {MAX_TEXT_BYTES:,} bytes. Read a part.")
        # Ids and SMILES look like noise, hence the threshold. Valid UTF-8 is never an accident.
        matches = charset_normalizer.from_bytes(self.read(), threshold=1, cp_isolation=_ENCODINGS)
        found = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if found is None:
            raise UserError(
                f"{self} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
            )
        content = str(found).rstrip("\x1a\r\n")  # the end-of-file mark of old Windows programs
        return io.TextIOWrapper(io.BytesIO(content.encode()), "utf-8-sig", newline="")


@dataclass(frozen=True)
class Frame(File):
    """A pandas table in the place of a file."""

    frame: Any = field(default=None, compare=False)


def list_files(path: Path) -> list[File]:
    """The visible files in a folder, or at any depth in a zip archive."""
    try:
        if path.is_dir():
            files = [File(child) for child in sorted(path.iterdir()) if child.is_file()]
        else:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
            files = [File(path, member.filename) for member in members]
    except _UNREADABLE as error:
        raise UserError(f"Cannot read {path} as a folder or a zip archive: {error}") from error
    return [file for file in files if not file.name.startswith((".", "~$"))]
