"""Public and generated sets of graphs, one loader a file."""
