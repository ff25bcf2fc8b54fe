# GIN with edge features (Hu et al. 2020).
name: gine
_target_: gpcd.nn.GINEEncoder
widths: [64, 64, 64]
