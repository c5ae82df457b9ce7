"""Rendering again on each save: for `run --watch`, and for the page of `preview`."""
