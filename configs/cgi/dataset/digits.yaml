# Offline: images as the nodes of a nearest-neighbour graph.
name: digits
_target_: gpcd.data.nodes.load_digits
neighbours: 5
