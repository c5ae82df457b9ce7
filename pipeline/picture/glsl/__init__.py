"""Users' GLSL, and the hosts that it was written for."""
