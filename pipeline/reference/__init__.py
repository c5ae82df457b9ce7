"""What the classes of a job's tables say of themselves: for `schema`, `ops` and the manual."""
