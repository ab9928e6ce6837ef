"""Pictures that are not of terms: checks of predictions, a series, and a prediction's fans."""
