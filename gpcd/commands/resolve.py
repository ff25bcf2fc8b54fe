"""Resolve votes and answers into labels, a queue and a report, without training."""

import warnings
from pathlib import Path
from typing import Any

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.settings import Share
from gpcd.settings.checks import check_settings


def resolve(
    out: str,
    votes: str | None = None,
    run: str | None = None,
    reviewed: str | None = None,
    truth: str | None = None,
    target: str | None = None,
    settled: Share = 0.95,
    dataset: dict[str, Any] | None = None,
) -> None:
    """Write one round's files in the folder `out`. The earlier `run` is only read."""
    from gpcd.data import load_files
    from gpcd.data.reading.folders import File
    from gpcd.experiments.rounds import check_out, resolve_round, summary
    from gpcd.reporting.inspection.report import report_of
    from gpcd.system.outputs import write_output

    if votes is None and run is None:
        raise UserError("Give votes=FILE, or run=FOLDER for a finished run or an earlier round.")
    named = {"labels": votes, "reviewed": reviewed, "truth": truth}
    files = {stem: File(Path(path).expanduser()) for stem, path in named.items() if path}
    if lacking := [file for file in files.values() if not file.path.is_file()]:
        raise UserError(f"There is no file {lacking[0]}. Check the path.")
    given = {key: value for key, value in (dataset or {}).items() if value is not None}
    given["columns"] = {role: name for role, name in given.get("columns", {}).items() if name}
    checked = check_settings(load_files, given, "dataset.", supplied=["path"])
    folder, earlier = Path(out).expanduser(), None if run is None else Path(run).expanduser()
    check_out(folder, earlier)
    settings = {key: checked[key] for key in given}
    record = resolve_round(folder, earlier, files, settings, target, settled)
    for note in record["notes"]:
        warnings.warn(note, stacklevel=1)
    write_output(folder / "report.html", report_of(folder, "cpu")[0])
    print(summary(record, folder))


def main() -> None:
    launch(lambda config: resolve(**check_settings(resolve, to_plain(config))), "resolve")
