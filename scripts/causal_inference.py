"""Train a node classifier and apply causal GCN inference. See --help."""

from gpcd.cli import run

if __name__ == "__main__":
    run("causal_inference")
