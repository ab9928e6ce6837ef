"""What the command tells about the table that it read and the model that it fitted."""
