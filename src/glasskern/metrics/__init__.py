"""How well a record predicts some rows, written once for a table in memory and for Dask.

`predictions` puts a record beside a batch, and `metrics` turn that into sums that add up over the
batches. `constants` gives the best model that reads no column, which is a record like any other.
`scores` puts those together as the estimators' `score` methods.

`survival` holds the metrics of lifetimes. `drift` compares new rows with what a record keeps of its
training rows: the `training_bins` of each column, and a `reference` for its predictions.
"""
