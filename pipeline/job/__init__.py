"""A job's schema, and its tables in any one frame."""
