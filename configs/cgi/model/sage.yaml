name: sage
_target_: gpcd.cgi.SAGE
hidden: 64
dropout: 0.5
