defaults:
  - ../../noise/wrong@_here_
