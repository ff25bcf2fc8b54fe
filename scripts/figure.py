"""Draw one of the papers' figures from finished runs. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("figure")
