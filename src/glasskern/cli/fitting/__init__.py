"""The models that `fit` offers, and what it prints about a table, a model and its scores."""
