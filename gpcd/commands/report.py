"""Write a run's report.html."""

import warnings
from pathlib import Path

from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.settings.checks import check_settings
from gpcd.system.storage import write_text


def report(
    run: str,
    out: str | None = None,
    input: str | None = None,  # noqa: A002
    examples: bool = True,
    device: str = "auto",
) -> None:
    """Write one self-contained page about a finished run of either kind."""
    from gpcd.reporting.inspection.report import report_of
    from gpcd.system.devices import resolve_device

    folder = Path(run).expanduser()
    target = folder / "report.html" if out is None else Path(out).expanduser()
    if target.is_dir() or target.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"out={target} is not an HTML file. Name one, such as report.html.")
    resolve_device(device)  # a wrong one is an error, and not a note on the page
    page, notes = report_of(folder, device, input, examples=examples)
    for note in notes:
        warnings.warn(note, stacklevel=1)
    try:
        write_text(target, page)
    except OSError as error:
        raise UserError(f"Cannot write {target} ({error}). Set another `out`.") from None
    print(f"Wrote {target}")


def _task(config: DictConfig) -> None:
    report(**check_settings(report, to_plain(config)))


def main() -> None:
    launch(_task, "report")
