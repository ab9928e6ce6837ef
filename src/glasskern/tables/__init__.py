"""From a user's table to typed columns.

`files/` opens a file, and `frames` takes any library's table. `inference` chooses a `schema` for
the training rows, and that schema encodes them, and every later table, as a matrix of floats.
`restoring` is the way back. `targets`, `class_order` and `lifetimes` read y and the weights.

The rest serve those: `cells` and `arrow` convert one column; `levels` and `pooling` handle
categories; `moments`, `zones` and `clocks` handle dates; and `alignment`, `far_values`, `roles`
and `surprises` check rows.
"""
