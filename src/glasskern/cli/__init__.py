"""The `glasskern` command.

`main` runs one of the `commands/`, each of which is a file with its flags. They share `reading/`,
from files to a model's rows, and `writing/`. `fitting/` has what `fit` offers and prints.
"""
