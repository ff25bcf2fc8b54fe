"""Write a run's report.html. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("report")
