# The nearest class joins with probability rho, and each other with 1 - rho.
name: competitive
_target_: gpcd.data.noise.competitive
rho: 0.9
nearest: ${oc.select:dataset.nearest,null}
