name: arma
_target_: gpcd.nn.ARMAEncoder
widths: [256, 128]
