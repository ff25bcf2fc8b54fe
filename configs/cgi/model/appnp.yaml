name: appnp
_target_: gpcd.cgi.APPNP
hidden: 64
dropout: 0.5
steps: 10
teleport: 0.1
