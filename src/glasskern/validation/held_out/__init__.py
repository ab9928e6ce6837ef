"""Which rows `fit` holds out, and the scores on them."""
