"""Version 1 of the model file: its frozen layout, and the upgrade to today's record."""
