"""The rows of a table in `batches`, in memory or on a `cluster`, and what is summed over them.

`given` checks what the user gave. `inference` chooses a schema from `surveys` of it, and `training`
encodes the rows by that, with a target of one of the `target_kinds`. `summaries` describes the
columns, from their `value_weights`. `copies` finds rows that are no independent observations, and
`observations` does so without a target. `weights` has the effective sample size, `series` what the
rows tell of a forecast's series, and `far_values` the warp that draws in heavy tails.
"""
