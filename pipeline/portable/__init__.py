"""What `compile` does: a job's per-pixel work, for other programs."""
