"""Colour spaces, and OpenColorIO's transforms as steps of a kernel."""
