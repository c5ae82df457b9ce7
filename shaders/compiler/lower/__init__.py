"""Lowers a program's functions from the syntax tree to the IR."""
