"""Batches that stay on the workers of a Dask cluster. Dask is imported only on use."""
