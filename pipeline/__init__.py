"""From a job to files. `api` is the entry point."""
