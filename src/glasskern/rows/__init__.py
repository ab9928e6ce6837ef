"""The rows of a table in batches, in memory or on Dask, and what is summed over them."""
