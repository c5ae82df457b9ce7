"""Movie files, through PyAV, which is imported only when one is used."""
