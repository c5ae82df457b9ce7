"""What a layer starts from, one fill a file."""
