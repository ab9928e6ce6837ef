"""From a user's table to typed columns.

`files/` opens a file, and `frames` takes any library's table. `inference` chooses a `schema` for
the training rows, and that schema encodes them, and every later table, as a matrix of floats.
"""
