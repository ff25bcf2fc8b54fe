"""What several baselines share: views, edge selection, prototypes and schedules."""
