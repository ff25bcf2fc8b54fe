"""Where a command may write what it makes of a run."""

import re
from pathlib import Path

from gpcd.errors import UserError
from gpcd.records.record import read_claim
from gpcd.system.outputs import check_replaceable

_OF_A_RUN = re.compile(
    r".*\.(json|pt|npz)|(resolved_labels|review_queue|review_sheet|audit_sample|skipped_rows"
    r"|probabilities|label_issues|annotators|predictions|item_status|changes)\.csv"
)


def checked_output(out: str | Path, *, merges: bytes | None = None) -> Path:
    """The file `out`, unless writing it would replace a run's file or a user's work.

    Args:
        merges: How a file begins that the writer reads itself, to keep all that it holds.
    """
    path = Path(out).expanduser()
    real = path.resolve()
    if path.is_dir():
        raise UserError(f"Cannot write to {path}, which is a folder. Name a file.")
    if path.is_file() and _OF_A_RUN.fullmatch(real.name.lower()) and read_claim(real.parent):
        raise UserError(f"{path} is one of a run's own files. Name another file.")
    if not (merges and path.is_file() and path.read_bytes().startswith(merges)):
        check_replaceable(path)
    return path
