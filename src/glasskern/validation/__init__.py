"""What a model predicts of some rows, set beside what happened to them."""
