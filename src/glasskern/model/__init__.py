"""A fitted model as data: features, terms, named predictors and a head.

Start with `record`, which holds `features`, `terms`, `predictors` and one of the `heads`.
`computation` takes rows through those, written once over the few `operations` that exports have.
`summaries` keep what plots, drift and the checks of `new_rows` need of the training rows.

`reading` has the ways in which a person reads a record. Nothing else here imports it.
"""
