name: dagnn
_target_: gpcd.cgi.DAGNN
hidden: 64
dropout: 0.5
steps: 10
