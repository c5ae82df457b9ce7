"""Compares a render with a folder of golden files."""
