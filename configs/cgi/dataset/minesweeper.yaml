name: minesweeper
_target_: gpcd.data.nodes.load_minesweeper
