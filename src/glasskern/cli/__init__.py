"""The `glasskern` command.

`main` declares the flags and `commands/` does the work, on the rows that `inputs/` reads.
`account` and `decisions` are what `fit` tells about them.
"""
