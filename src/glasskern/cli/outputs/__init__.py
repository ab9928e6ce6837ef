"""The files that a command writes, and the columns and cells that it adds to a table."""
