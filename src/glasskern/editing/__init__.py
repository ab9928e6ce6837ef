"""New models from a fitted one: edited, cut into steps, or fitted to new rows."""
