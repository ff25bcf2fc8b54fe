"""Turn finished runs into a table. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("table")
