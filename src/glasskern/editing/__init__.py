"""New models from a fitted one: edited, or cut into steps."""
