"""What a command's process shows: the logs of `gpcd.*` and warnings, as plain lines."""

import io
import logging
import sys
import warnings

from tqdm import tqdm


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)  # above any progress bar


def set_up_terminal() -> None:
    logger = logging.getLogger("gpcd")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would pipe cp1252, which has no δ
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
