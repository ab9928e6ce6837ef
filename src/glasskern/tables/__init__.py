"""From a user's table to typed columns.

`files/` opens a file, and `frames` takes any library's table. A `schema` encodes it as a matrix of
floats, and `restoring` is the way back. `targets` and `lifetimes` read y and the weights.

The rest serve those: `arrow` and `cells` convert one column; `levels` and `pooling` handle
categories; and `dates` and `narrow_floats` handle what their names say.
"""
