"""From the files and values that a command is given to the rows that a model takes."""
