"""Train a graph classifier from candidate labels. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("train")
