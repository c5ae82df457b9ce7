"""Describes image files, and decodes them in bands."""
