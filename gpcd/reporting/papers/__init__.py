"""The papers' printed numbers and numbered figures."""
