"""Encodes image files in bands."""
