defaults:
  - ../../noise/none@_here_
