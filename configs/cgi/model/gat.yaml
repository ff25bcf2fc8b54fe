name: gat
_target_: gpcd.cgi.GAT
hidden: 8 # per head
dropout: 0.6
heads: 8
