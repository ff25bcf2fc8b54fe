"""Label new graphs with a finished run. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("predict")
