"""Users' own files; docs/file-formats.md describes them."""

from gpcd.data.files.nodes import load_node_files
from gpcd.data.files.prediction import read_new_graphs
from gpcd.data.files.training import load_files

__all__ = ["load_files", "load_node_files", "read_new_graphs"]
