name: cora_metattack
_target_: gpcd.data.nodes.load_metattack
percent: 25 # of the edges changed: 0, 5, 10, 15, 20 or 25
