"""The files of a folder or a zip archive, read alike. Nothing is unpacked to disk."""

import codecs
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from gpcd.data.reading.limits import check_unpacked
from gpcd.errors import UserError

_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class File:
    """The file at `path`, or the `member` of the zip archive there."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path if self.member is None else self.path / self.member.lstrip("/"))

    @property
    def name(self) -> str:
        if self.member is None:
            return self.path.name
        return PurePosixPath(self.member.replace("\\", "/")).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            if self.member is None:
                with self.path.open("rb") as stream:
                    yield stream
            else:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                    yield member
        # RuntimeError is how zipfile reports a password or an unknown compression.
        except (*_UNREADABLE, RuntimeError) as error:
            raise UserError(f"Cannot read {self}: {error}") from error

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def encoding(self) -> str:
        """UTF-16 or UTF-32 if the file starts so; else UTF-8 if it is valid; else Windows-1252."""
        head = self.head(4096)
        for mark, name in _MARKS:
            if head.startswith(mark):
                return name
        for name, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
            if high_bytes.count(0) > len(head) / 4:
                return name
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.open() as stream:
            try:
                while block := stream.read(2**22):
                    decoder.decode(block)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                return "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else "cp1252"
        return "utf-8-sig"


def list_files(path: Path) -> list[File]:
    """The visible files in a folder, or at any depth in a zip archive."""
    try:
        if path.is_dir():
            files = [File(child) for child in sorted(path.iterdir()) if child.is_file()]
        else:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
            check_unpacked(sum(member.file_size for member in members), path)
            files = [File(path, member.filename) for member in members]
    except (*_UNREADABLE, NotImplementedError) as error:
        raise UserError(f"Cannot read {path} as a folder or a zip archive: {error}") from error
    return [file for file in files if not file.name.startswith((".", "~$"))]
