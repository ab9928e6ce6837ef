"""What several estimators share: their base classes, and the parts of their common methods."""
