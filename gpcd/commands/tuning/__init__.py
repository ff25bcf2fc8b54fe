"""Searching for each method's settings on validation graphs, and using what was found."""
