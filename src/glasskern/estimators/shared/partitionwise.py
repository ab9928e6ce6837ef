"""Predicting for a Dask frame: the same method, lazily, on each partition."""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

from glasskern.tables.frames import is_dask_frame

Method = TypeVar("Method", bound=Callable[..., Any])


def partitionwise(method: Method) -> Method:
    """For a Dask frame, return a Dask array or frame that computes to the method's usual result."""

    @wraps(method)
    def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not (self._takes_dask and is_dask_frame(X)):
            return method(self, X, *args, **kwargs)
        call = partial(_call, worker_copy(self), method.__name__, args, kwargs)
        # The call on no rows gives the result's types, and refuses a wrong table at once.
        return X.map_partitions(call, meta=call(X._meta), enforce_metadata=False)

    return cast(Method, dispatch)


def worker_copy(model: Any) -> Any:
    """A copy that a later fit leaves alone. It takes one thread, as Dask runs a task per core."""
    model = copy.copy(model)
    model.n_jobs = model.n_jobs or 1
    return model


def _call(model: Any, name: str, args: Any, kwargs: Any, partition: Any) -> Any:
    return getattr(model, name)(partition, *args, **kwargs)
