name: gcn
_target_: gpcd.cgi.GCN
hidden: 64
dropout: 0.5
