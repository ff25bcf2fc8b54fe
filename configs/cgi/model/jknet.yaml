name: jknet
_target_: gpcd.cgi.JKNet
hidden: 64
dropout: 0.5
layers: 3
