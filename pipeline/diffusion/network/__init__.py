"""Runs a model's networks. Importing any module here takes seconds."""
