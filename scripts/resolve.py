"""Resolve votes and answers without training. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("resolve")
