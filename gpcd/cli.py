"""`gpcd <command> [overrides]`, which the files in scripts/ call too."""

import ast
import gc
import importlib
import os
import sys
from pathlib import Path

# A command is a module of commands/ that has a `main`. Its docstring is read without importing it.
COMMANDS = {
    path.stem: str(ast.get_docstring(ast.parse(source))).splitlines()[0].rstrip(".")
    for path in sorted(Path(__file__).with_name("commands").glob("*.py"))
    if "\ndef main(" in (source := path.read_text(encoding="utf-8"))
}


def run(command: str) -> None:
    """Run a command on `sys.argv`. A user's mistake ends it with one message and status 1."""
    gc.set_threshold(50_000)  # imports make many objects, and little garbage

    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    from gpcd.errors import UserError
    from gpcd.system.limits import within_memory
    from gpcd.system.terminal import set_up_terminal

    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print and swallow every exception
    set_up_terminal()
    try:
        with within_memory():
            importlib.import_module(f"gpcd.commands.{command}").main()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        sys.exit(141)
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
