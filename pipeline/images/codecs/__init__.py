"""The fast paths: native loops over raw pointers, and what they are called with."""
