"""One run of causal_inference.py."""
