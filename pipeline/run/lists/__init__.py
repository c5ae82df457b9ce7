"""Shot lists: the files that `--each @FILE` makes a shot of each row or event of."""
