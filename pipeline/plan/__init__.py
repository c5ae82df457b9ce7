"""Rewrites, fusion, templates and tiles. Nothing here needs a device or knows a file format."""
