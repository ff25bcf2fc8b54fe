"""Where a command may write what it makes of a run."""

import re
from pathlib import Path

from gpcd.errors import UserError
from gpcd.records.record import read_claim

_OF_A_RUN = re.compile(
    r".*\.(json|pt|npz)|(resolved_labels|review_queue|review_sheet|audit_sample|skipped_rows"
    r"|probabilities|annotators|predictions)\.csv"
)


def checked_output(out: str | Path, *starts: str) -> Path:
    """The file `out`, unless writing it would replace a run's file or one of the user's.

    Args:
        starts: How the command's own output can begin. Such a file may be replaced.
    """
    path = Path(out).expanduser()
    real = path.resolve()
    if path.is_dir():
        raise UserError(f"Cannot write to {path}, which is a folder. Name a file.")
    if path.is_file() and path.stat().st_size:
        if _OF_A_RUN.fullmatch(real.name.lower()) and read_claim(real.parent):
            raise UserError(f"{path} is one of a run's own files. Name another file.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if not file.read(1000).startswith(starts):
                raise UserError(
                    f"{path} exists, and this command did not write it. Name another file."
                )
    return path
