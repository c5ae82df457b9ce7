"""Parses WGSL and GLSL into one syntax tree."""
