"""A fitted model as data: features, terms, named predictors and a head.

Start with `record`, which holds `features`, `terms`, `predictors` and one of the `heads`.
`computation` takes rows through those, written once over the few `operations` that exports have.

Reading a model starts at `effects`; `contrasts`, `reasons`, `rating` and `lifetimes` build on it.
`editing` changes a term, and `shape_breaks` checks the result. `summaries` and `bins` keep what
plots, drift and the checks of `new_rows` need of the training rows.
"""
