"""Diffusion fills. Only `network/` imports torch, and only when the cache lacks a result."""
