"""Builds a frame's graph from a job's tables."""
