name: squirrel
_target_: gpcd.data.nodes.load_squirrel
