"""Reads and writes image files in bands."""
