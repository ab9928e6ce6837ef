"""The `glasskern` command.

`main` runs one of the commands that `declarations/` declares. `commands/` does its work: on the
arguments that `flags/` parses and the rows that `inputs/` reads, into the files of `outputs/`.
`account/` and `held_out/` are what `fit` tells about the table and the model.
"""
