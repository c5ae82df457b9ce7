"""Lowers WGSL and OpenColorIO's GLSL to one typed, scalar SSA form."""
