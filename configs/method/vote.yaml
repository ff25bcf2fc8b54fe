# Cross-entropy on the class with the most votes.
name: vote
_target_: gpcd.methods.MajorityVote
ties: share # or random

search:
  ties: [share, random]
