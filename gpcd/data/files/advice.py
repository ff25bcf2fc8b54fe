"""Trying the overrides that an error advises, so that only those which work are offered."""

import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import yaml

from gpcd.data.files.options import Options
from gpcd.errors import UserError

Result = TypeVar("Result")
_OVERRIDE = re.compile(r"""'dataset\.[\w.]+=(?:[^'\n]|'"'"')*'|dataset\.[\w.]+=[\w.+/-]*\w""")
_CLAUSES = re.compile(r"(?<=\.) (?=[A-Z])|; ")
_SECONDS, _STEPS = 10, 3  # after which advice stays untried; overrides that may be needed in a row


def advised(read: Callable[[Options], Result], options: Options) -> Result:
    """`read(options)`. If it fails, the message keeps only the overrides that lead somewhere.

    One does if reading then succeeds. If none is enough alone, it may also lead to another fault
    whose own advice leads somewhere.
    """
    try:
        return read(options)
    except UserError as error:
        trial, message = _Trial(read, time.monotonic() + _SECONDS), str(error)
    for steps in (1, _STEPS):
        faults = {
            text: trial.fault(new, message, steps) for text, new in _offered(message, options)
        }
        if not all(faults.values()):
            break
    failed = {text: fault for text, fault in faults.items() if fault}
    lines = [kept for line in message.splitlines() if (kept := _without(line, failed))]
    # A heading goes with the last of its choices.
    after = [*lines[1:], ""]
    lines = [
        line
        if below.startswith("  ")
        else re.sub(r" ?To name the \w+ column, add one of:$", "", line)
        for line, below in zip(lines, after, strict=True)
    ]
    if failed and len(failed) == len(faults) <= 2:
        text, fault = next(iter(failed.items()))
        lines.append(f"{text} would not be enough: {_without(fault.splitlines()[0], None)}")
    raise UserError("\n".join(filter(None, lines))) from None


@contextmanager
def in_python() -> Iterator[None]:
    """Word the overrides in an error as arguments."""

    def argument(found: re.Match[str]) -> str:
        key, value = _parsed(found[0]) or ("", None)
        group, _, role = key.partition(".")
        settings = f"dataset_settings={ {group: {role: value} if role else value} }"
        return f"{key}={value}" if key in ("classes", "ordinal") else settings if key else found[0]

    try:
        yield
    except UserError as error:
        message = _OVERRIDE.sub(argument, str(error)).replace("dataset.classes", "`classes`")
        raise UserError(message) from None


@dataclass(frozen=True)
class _Trial:
    read: Callable[[Options], object]
    deadline: float

    def fault(self, options: Options, before: str, steps: int) -> str:
        """Where reading with these options ends, or "" if it gets through."""
        try:
            if time.monotonic() < self.deadline:
                self.read(options)
        except UserError as error:
            message = str(error)
            further = _offered(message, options) if steps > 1 and message != before else ()
            if all(self.fault(new, message, steps - 1) for _, new in further):
                return message
        return ""


def _offered(message: str, options: Options) -> Iterator[tuple[str, Options]]:
    for text in dict.fromkeys(_OVERRIDE.findall(message)):
        key, value = _parsed(text) or ("", None)
        group, _, role = key.partition(".")
        if group in (field.name for field in fields(Options)):
            changes: Any = {group: {**options.columns, role: value} if role else value}
            with suppress(UserError):
                yield text, replace(options, **changes)


def _parsed(text: str) -> tuple[str, Any] | None:
    """None for a pattern, such as `dataset.columns.label=NAME`."""
    with suppress(ValueError, yaml.YAMLError):
        key, _, value = shlex.split(text)[0].removeprefix("dataset.").partition("=")
        if value != "NAME":
            return key, value == "true" or yaml.load(value, yaml.BaseLoader)
    return None


def _without(line: str, failed: Any) -> str:
    """The line without the clauses that offer one of the `failed`, or any if that is None."""

    def stays(clause: str) -> bool:
        return not any(failed is None or text in failed for text in _OVERRIDE.findall(clause))

    if stays(line):
        return line
    kept = filter(stays, _CLAUSES.split(line))
    return " ".join(c + "." * (c[-1:] not in ".:") for c in kept if c)
