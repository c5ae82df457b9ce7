"""The job file: loading, variables, keyframes and the schema."""
