"""How well a record predicts some rows, written once for a table in memory and for Dask.

`metrics` turn a record and a batch into sums that add up over the batches of `scored_rows`.
`constants` gives the best model that reads no column, which is a record like any other. `scores`
puts those together as the estimators' `score` methods.

`survival` holds the metrics of lifetimes, and `reference` what a record keeps of its predictions
for the training rows, so that drift can be measured.
"""
