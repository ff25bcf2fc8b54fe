"""Node classification where labels and edges are both doubtful. docs/nodes.md describes it."""
