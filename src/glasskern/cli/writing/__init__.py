"""The files that a command writes."""
