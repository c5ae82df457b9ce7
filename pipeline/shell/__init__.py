"""What `convert`, `info`, `stats` and `diff` do: work on files, with no job file."""
