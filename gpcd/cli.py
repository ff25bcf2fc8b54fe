"""`gpcd <command> [overrides]`, which the files in scripts/ call too."""

import importlib
import os
import sys
import warnings

COMMANDS = {
    "train": "Train a graph classifier from candidate labels; -m sweeps",
    "predict": "Label new graphs with a finished run",
    "causal_inference": "Train a node classifier and apply causal GCN inference; -m sweeps",
    "table": "Turn finished runs into a table",
    "figure": "Draw one of the papers' figures from finished runs",
    "report": "Write a run's report.html",
    "benchmark": "Time the tuned path beside stock PyG",
}


def run(command: str) -> None:
    """Run a command on `sys.argv`. A user's mistake ends it with one message and status 1."""
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    from gpcd.errors import UserError

    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print and swallow every exception
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        importlib.import_module(f"gpcd.commands.{command}").main()
    except (UserError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {str(error).split('Config search path:')[0].strip()}")
    except KeyboardInterrupt:
        print("Interrupted. Give the same command again to continue.", file=sys.stderr)
        sys.exit(130)


def main() -> None:
    command = sys.argv[1].replace("-", "_") if len(sys.argv) > 1 and sys.argv[1][0] != "-" else None
    if command in COMMANDS:
        sys.argv[:2] = [f"gpcd {command}"]
        run(command)
        return
    lines = [f"  {name:<18}{job}" for name, job in COMMANDS.items()]
    usage = "\n".join(["Usage: gpcd <command> [key=value ...] [--help]", "", *lines])
    if sys.argv[1:] not in ([], ["-h"], ["--help"]):
        sys.exit(f"Error: there is no command {sys.argv[1]}.\n\n{usage}")
    print(usage)
