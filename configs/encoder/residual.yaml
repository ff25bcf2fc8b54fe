# Batch norm and skips. It reads edge features.
name: residual
_target_: gpcd.nn.ResidualEncoder
widths: [64, 64, 64]
