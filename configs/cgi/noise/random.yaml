defaults:
  - ../../noise/random@_here_
