"""A client for the length of one job."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from glasskern.runtime.extras import import_extra
from glasskern.runtime.threads import usable_cores


@contextmanager
def local_client(n_workers: int | None = None, memory_limit: Any = "auto") -> Iterator[Any]:
    """A cluster of one process per core, which other machines cannot reach."""
    distributed = import_extra("distributed", "dask", "A Dask cluster")
    cluster = distributed.LocalCluster(
        n_workers=n_workers or usable_cores(),
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard, the scheduler serves its health over HTTP.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    with import_extra("distributed", "dask", "A Dask cluster").Client(address) as client:
        yield client
