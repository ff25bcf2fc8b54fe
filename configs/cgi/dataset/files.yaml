# Your own graph: a folder with edges.csv, nodes.csv and labels.csv. See docs/file-formats.md.
name: files
_target_: gpcd.data.load_node_files
path: ???
classes: null
ordinal: false
directed: false
repeated_edges: merge
categorical: null
ignore: null
use: null
decimal: auto
columns: # which column plays a role, where its name does not say so
  node: null
  source: null
  target: null
  weight: null
  label: null
  candidates: null
  annotator: null
  rank: null
  truth: null
  split: null
  group: null
missing: null
layout: auto
repeated_votes: all
invalid: error
