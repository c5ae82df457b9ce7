"""Rewrites, fusion and tiles. Nothing here needs a device."""
