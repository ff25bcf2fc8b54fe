"""Search each method's settings on validation data. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("tune")
