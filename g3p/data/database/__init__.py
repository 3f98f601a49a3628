"""Reading several linked tables as cases and their tables of rows."""
