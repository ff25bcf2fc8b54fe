"""Sentences as dependency trees with BERT features."""
