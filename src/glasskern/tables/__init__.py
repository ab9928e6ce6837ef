"""From a user's table to typed columns.

`files/` opens a file, and `frames` takes any library's table. A `schema` encodes it as a matrix of
floats, and `restoring` is the way back. `targets`, `lifetimes` and `causes` read y and the weights.

The rest serve those. `arrow` and `cells` convert one column, and `levels` and `pooling` handle
categories. `dates` reads moments, `clocks` local times, `frequency` the step between dates, `spans`
the times of a survival model, and `narrow_floats` what a float32 stands for. `surprises` tells when
new rows are unlike the old.
"""
