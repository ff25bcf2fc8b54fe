"""Many runs of either kind, from a grid of settings."""
