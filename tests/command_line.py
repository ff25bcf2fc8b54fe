"""Running a command in this process, as the shell would."""

import os
import sys
import warnings
from pathlib import Path
from unittest import mock

import pytest

from gpcd import cli

TESTS = str(Path(__file__).parent)


def command(*arguments):
    """Run `gpcd <arguments>`. Returns 0, or the status or message that it exits with."""
    with (
        mock.patch.object(sys, "argv", ["gpcd", *map(str, arguments)]),
        mock.patch.object(warnings, "formatwarning"),
        mock.patch.dict(os.environ, PYTHONPATH=TESTS),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            return stop.code or 0
    return 0


def refusal(*arguments):
    """The one message that a command ends with. Python prints it, and exits with status 1."""
    message = command(*arguments)
    if not (isinstance(message, str) and message.startswith("Error: ")):
        pytest.fail(f"{arguments} ended with {message!r}")
    return message
