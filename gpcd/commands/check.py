"""Test this machine's device against its CPU, time it, and write a report."""

import platform
from typing import Annotated

from annotated_types import Ge

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.outputs import checked_output
from gpcd.settings import Count
from gpcd.settings.checks import check_settings
from gpcd.system.outputs import write_output

_TITLE = "# gpcd check"
_VERDICTS = {True: "ok", False: "FAILED", None: "note"}


def check(
    out: str, device: str = "auto", graphs: Annotated[int, Ge(300)] = 1797, repeats: Count = 3
) -> None:
    """A failed check ends the command with an error, once the report is written."""
    import torch

    from gpcd.records.record import versions
    from gpcd.system.devices import describe_device, resolve_device
    from gpcd.timing.selfcheck import findings

    target, chosen = checked_output(out), resolve_device(device)
    machine = describe_device(chosen) | {"system": platform.platform(), "CUDA": torch.version.cuda}
    lines = [_TITLE, "", *(f"- {k}: {v}" for k, v in (machine | versions()).items()), "", "```"]
    failed = 0
    for finding in findings(chosen, graphs, repeats):
        lines.append(f"{_VERDICTS[finding.passed]:<7}{finding.name}: {finding.detail}")
        failed += finding.passed is False
        print(lines[-1], flush=True)
    write_output(target, "\n".join([*lines, "```", ""]))
    if failed:
        raise UserError(f"{failed} check(s) failed. Please attach {target} to a bug report.")
    print(f"Wrote {target}")


def main() -> None:
    launch(lambda config: check(**check_settings(check, to_plain(config))), "check")
