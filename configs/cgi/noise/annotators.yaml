defaults:
  - ../../noise/annotators@_here_
