"""Score runs on real votes beside the majority vote, Dawid-Skene and CROWDLAB. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("compare")
