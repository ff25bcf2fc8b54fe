name: mlp
_target_: gpcd.cgi.MLP
hidden: 64
dropout: 0.5
