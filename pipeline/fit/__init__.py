"""Finds the values of some keys that bring a job nearest to a picture."""
