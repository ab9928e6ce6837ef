"""New models from fitted ones: edited, cut into steps, fitted to new rows, or multiplied."""
