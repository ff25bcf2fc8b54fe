name: pubmed
_target_: gpcd.data.nodes.load_planetoid
