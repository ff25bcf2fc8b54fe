# Your own graph: a folder with edges.csv, nodes.csv and labels.csv. See docs/file-formats.md.
name: files
_target_: gpcd.data.load_node_files
path: ???
classes: null
directed: false
repeated_edges: merge
categorical: null
ignore: null
decimal: auto
