"""Runs plans, and reports on them."""
