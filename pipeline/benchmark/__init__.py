"""Times the backends, and installed peers beside them."""
