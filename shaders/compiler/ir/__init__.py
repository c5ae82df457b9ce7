"""Scalar SSA, the passes over it, and the programs that are lowered to it."""
