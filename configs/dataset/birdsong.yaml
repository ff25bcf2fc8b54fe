# Syllables of birdsong, whose candidates are the species in the recording (Briggs et al. 2012).
name: birdsong
_target_: gpcd.data.load_candidate_sets
features: given
standardise: null
suggested: {lr: auto, epochs: 50}
