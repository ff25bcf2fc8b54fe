"""Finding a spaCy model, and parsing sentences into dependency trees with it."""

import importlib.util
import zipfile
from collections.abc import Sequence
from pathlib import Path

from gpcd.data.cache import prepared
from gpcd.data.fetch import RemoteFile, fetch, file_hash
from gpcd.errors import UserError, import_extra
from gpcd.system.progress import progress
from gpcd.system.storage import read_json

DEFAULT_PARSER = "en_core_web_sm"
_VERSION = "3.8.0"
_DEFAULT_SHA256 = "1932429db727d4bff3deed6b34cfc05df17794f4a52eeb26cf8928f7c1a0fb85"
_RELEASES = "https://github.com/explosion/spacy-models/releases/download"


def _check_wheel(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a wheel")


def parser_wheel(name: str) -> RemoteFile:
    wheel = f"{name}-{_VERSION}-py3-none-any.whl"
    url = f"{_RELEASES}/{name}-{_VERSION}/{wheel}"
    sha256 = _DEFAULT_SHA256 if name == DEFAULT_PARSER else None
    return RemoteFile(f"spacy/{wheel}", url, sha256, _check_wheel)


def local_parser(parser: str) -> Path | None:
    """The model's folder, if `parser` is a path or an installed package. None if it is a name."""
    folder = Path(parser).expanduser()
    if not folder.is_dir() and parser.isidentifier():
        package = importlib.util.find_spec(parser)
        if package is None or package.origin is None:
            return None
        folder = Path(package.origin).parent
    return _model_folder(folder)


def find_parser(parser: str) -> Path:
    """The model's folder. A released model that is not installed is unpacked into the cache."""
    if (folder := local_parser(parser)) is not None:
        return folder

    def unpack(target: Path) -> None:
        with zipfile.ZipFile(fetch(parser_wheel(parser))[0]) as wheel:
            wheel.extractall(target)

    return _model_folder(prepared(parser, {"version": _VERSION}, unpack) / parser)


def _model_folder(folder: Path) -> Path:
    for config in [folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))]:
        if config.is_file() and config.with_name("meta.json").is_file():
            return config.parent
    raise UserError(
        f"{folder} holds no spaCy model. Set dataset.parser to a model's name, such as "
        f"{DEFAULT_PARSER}, or to a folder with config.cfg and meta.json."
    )


def parser_identity(folder: Path) -> str:
    """A name that is the same for every copy of a model, wherever it lies."""
    meta = read_json(folder / "meta.json")
    digest = file_hash(folder / "meta.json")[:8]
    return f"{meta['lang']}_{meta['name']}-{meta['version']}-{digest}"


def parse(texts: Sequence[str], folder: Path) -> tuple[list[list[str]], list[list[int]]]:
    """Each text's tokens, and each token's head. A root is its own head.

    A text is parsed as one sentence, so that it gives one tree.
    """
    nlp = import_extra("spacy", "text").load(folder, exclude=["ner", "lemmatizer", "senter"])
    if not nlp.has_pipe("parser"):
        raise UserError(f"The spaCy model at {folder} has no dependency parser. Choose another.")

    def as_one_sentence(text: str) -> object:
        doc = nlp.make_doc(" ".join(text.split()))
        for token in doc:
            token.is_sent_start = token.i == 0
        return doc

    words, heads = [], []
    for doc in nlp.pipe(map(as_one_sentence, progress(texts, "Parsing")), batch_size=128):
        words.append([token.text for token in doc])
        heads.append([token.head.i for token in doc])
    return words, heads
