"""The job language: loading, variables, keyframes and typed tables."""
