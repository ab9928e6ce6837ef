"""How well a model predicts a table."""
