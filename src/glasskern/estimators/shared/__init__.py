"""What several estimators share: their base classes, their warnings, and predicting on Dask."""
