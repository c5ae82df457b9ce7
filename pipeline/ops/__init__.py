"""What can be done to a picture, one op a file."""
