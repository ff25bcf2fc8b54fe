"""Time the tuned path beside stock PyG. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("benchmark")
