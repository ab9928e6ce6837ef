"""How well a record predicts some rows, written once for a table in memory and for Dask.

`metrics` turn a record and a batch into sums that add up over the batches of `scored_rows`.
`constants` gives the best model that reads no column, which is a record like any other. `scores`
puts those together as the estimators' `score` methods.

`estimates` gives a score its confidence interval. `follow_up`, `risks` and `concordance` score
censored lifetimes. Of the training rows, `reference` measures what drift needs, and `overlap` the
terms' concurvity.
"""
