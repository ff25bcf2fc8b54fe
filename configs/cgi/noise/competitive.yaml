defaults:
  - ../../noise/competitive@_here_
