"""Scripts that measure; docs/performance.md has their results. pytest does not run them."""
