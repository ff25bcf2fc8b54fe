# dataset=files as gpcd 0.1.0 had it, by which its runs are found again. Do not change it.
name: files
_target_: gpcd.data.load_node_files
path: ???
classes: null
directed: false
repeated_edges: merge
categorical: null
ignore: null
decimal: auto
version: 1
