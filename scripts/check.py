"""Test this machine's device against its CPU. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("check")
