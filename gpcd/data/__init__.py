"""Data sets, features, splits and label noise."""
