"""Finished runs on real votes beside other ways to resolve them, and what answers are worth."""
