# Faces from the series Lost, whose candidates are the names in the script (Cour et al. 2009).
name: lost
_target_: gpcd.data.load_candidate_sets
features: given
standardise: null
suggested: {lr: auto, epochs: 50}
