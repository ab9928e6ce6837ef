"""What a model predicts of some rows, set beside what happened to them.

`scorers` say how each kind of model is scored, and what its outcomes are. `comparisons` set those
against what was expected, in `groups`. `validation` puts the rows together for `validate` and the
report alike, with any `challenger`. A regression's whole distribution is checked by its `residuals`
and its `rootogram`, and `family_advice` names any that would fit better. `drift`, `changes` and
`backtest` stand alone.
"""
