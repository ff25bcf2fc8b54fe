"""Tables of results, beside the papers' figures."""
