"""From the files that a command is given to the rows that a model takes."""
