"""The rows as a pass reads them, and the compiled loops of a pass.

`placing` puts the rows on the columns' axes once, as `chunks`, and `repeats` gives each row its
`keys`. The `loops` then read the terms' tables at those rows, for one problem or for eight `lanes`.
"""
