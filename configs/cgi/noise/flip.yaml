defaults:
  - ../../noise/flip@_here_
