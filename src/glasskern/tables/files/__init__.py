"""A file as people save it, to a frame of typed columns."""
