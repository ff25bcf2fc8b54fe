name: chameleon
_target_: gpcd.data.nodes.load_chameleon
