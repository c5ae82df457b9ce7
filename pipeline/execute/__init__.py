"""Carries out a frame's plan on a device."""
