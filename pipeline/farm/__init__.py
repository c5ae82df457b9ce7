"""Rendering on more than one machine."""
