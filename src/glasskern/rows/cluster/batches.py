"""Batches on a cluster, one per partition, and passes over them that add up on the workers."""

import copy
import operator
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

from glasskern.rows.batches import Batches, Item, Result
from glasskern.rows.cluster.checks import attempt
from glasskern.runtime.extras import import_extra

# A task holds all that it adds in memory, and a result may be a large Hessian.
_ADDED_AT_ONCE = 4

# Below this, one more task before a pass costs more than the copies do.
_LARGE_BYTES = 100_000
# Each piece is one message to the scheduler, which Dask wants to be under 10 MB.
_PIECE_BYTES = 4_000_000


@dataclass(frozen=True)
class ClusterBatches(Batches[Item]):
    """Each pass computes them afresh from their source, so they take no room between passes.

    An item is what `steps` make, in one task, of a tuple of Dask's delayed values or futures. If
    those are held straight from the source, `origin` is their recipe. All that are mapped from
    them share one list of `sources`, so that any can release them.
    """

    client: Any
    sources: list[tuple[Any, ...]]
    steps: tuple[Callable[[Any], Any], ...] = ()
    origin: "ClusterBatches[Any] | None" = None
    is_in_memory = False

    @staticmethod
    def zipped(*collections: Any) -> "ClusterBatches[Any]":
        """Tuples of the matching partitions of Dask frames or series. None stays None."""
        distributed = import_extra("distributed", "dask", "A Dask frame")
        try:
            client = distributed.get_client()
        except ValueError:
            raise ValueError(
                "X is a Dask frame, but no client is active. Start one with distributed.Client()."
            ) from None
        # Optimising would merge the partitions of a narrow read, such as y's, but not those of X.
        columns = [
            [None] * collections[0].npartitions
            if each is None
            else each.to_delayed(optimize_graph=False)
            for each in collections
        ]
        return ClusterBatches(client, list(zip(*columns, strict=True)))

    def where(self, chosen: Sequence[object]) -> "ClusterBatches[Item]":
        pairs = zip(self.sources, chosen, strict=True)
        return replace(self, sources=[source for source, keep in pairs if keep])

    def map(self, function: Callable[[Item], Result]) -> "ClusterBatches[Result]":
        return ClusterBatches(self.client, self.sources, (*self.steps, function), self.origin)

    def total(self, function: Callable[[Item], Result]) -> Result:
        """In order. Of several errors the first is raised, whichever worker is faster."""
        tasks = self.map(partial(attempt, function))._tasks(_name(function))
        total: Result = _total(self.client, tasks).result(has_many=len(self.sources) > 1)
        return total

    def held(self) -> "HeldBatches[Item]":
        """Dask keeps their recipe, and so replaces any that are lost."""
        if isinstance(self, HeldBatches):
            return self
        futures = self.client.compute(self._tasks(_name(self.steps[-1])), optimize_graph=False)
        # A recipe that names earlier futures would keep their values in memory.
        is_from_source = not _is_future(self.sources[0][0])
        origin = self if is_from_source else None
        return HeldBatches(self.client, [(future,) for future in futures], (_held_value,), origin)

    def release(self) -> None:
        if self.origin is not None:
            self.sources[:] = [(task,) for task in self.origin._tasks("anew")]

    def zip(self, other: Batches[Result]) -> "HeldBatches[tuple[Item, Result]]":
        assert isinstance(self, HeldBatches)
        assert isinstance(other, HeldBatches)
        sources = [mine + theirs for mine, theirs in zip(self.sources, other.sources, strict=True)]
        return HeldBatches(self.client, sources, (_held_values,))

    def _tasks(self, name: str) -> list[Any]:
        steps = _sent_once(self.client, self.steps)
        return [_task(name, _run, steps, *source) for source in self.sources]


@dataclass(frozen=True)
class HeldBatches(ClusterBatches[Item]):
    """In the workers' memory, or spilled to their disks."""

    def in_order(self) -> ClusterBatches[Item]:
        return ClusterBatches(self.client, self.sources, self.steps, self.origin)

    def total(self, function: Callable[[Item], Result]) -> Result:
        """Each worker adds its own results first, so that few of them travel."""
        if not _is_future(self.sources[0][0]):  # They were released.
            return super().total(function)
        holders = self.client.who_has([source[0] for source in self.sources])
        by_holder = sorted(self.sources, key=lambda each: sorted(holders.get(each[0].key, ())))
        tasks = replace(self, sources=by_holder).map(function)._tasks(_name(function))
        total: Result = _total(self.client, tasks)
        return total


class _Sized:
    """A value with its true size.

    Dask takes a record of arrays for a few bytes, and so would neither spill it nor mind moving it.
    """

    def __init__(self, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self.value, self._size = value, len(rest) + sum(each.raw().nbytes for each in buffers)

    def __sizeof__(self) -> int:
        return self._size


class _Parcel:
    """A pickled value, which is unpickled once on each worker."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    @cached_property
    def contents(self) -> Any:
        return pickle.loads(self.pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.pickled,)

    def __sizeof__(self) -> int:
        """None to speak of: Dask would else move a batch to the constant, if that is larger."""
        return 0


def _total(client: Any, tasks: list[Any]) -> Any:
    while len(tasks) > 1:
        groups = [tasks[k : k + _ADDED_AT_ONCE] for k in range(0, len(tasks), _ADDED_AT_ONCE)]
        tasks = [_task("add", _add, *group) if len(group) > 1 else group[0] for group in groups]
    return client.compute(tasks[0], optimize_graph=False).result().value


def _task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    from dask.delayed import delayed

    return delayed(function, name=name, pure=False)(*arguments)


def _name(function: Any) -> str:
    """Dask learns how long tasks take by their names, and shows them on its dashboard."""
    if isinstance(function, partial):
        return _name(function.func)
    return str(getattr(function, "__name__", "pass")).strip("_")


def _is_future(source: Any) -> bool:
    from distributed import Future

    return isinstance(source, Future)


def _run(steps: _Parcel, *source: Any) -> _Sized:
    return _Sized(reduce(lambda value, step: step(value), steps.contents, source))


def _add(first: _Sized, *others: _Sized) -> _Sized:
    # A task may run again after a failure, so it must leave its inputs as they are.
    return _Sized(
        reduce(operator.iadd, (each.value for each in others), copy.deepcopy(first.value))
    )


def _held_value(source: tuple[_Sized]) -> Any:
    return source[0].value


def _held_values(source: tuple[_Sized, ...]) -> tuple[Any, ...]:
    return tuple(each.value for each in source)


def _sent_once(client: Any, value: Any) -> Any:
    """A `_Parcel` or a future of one, to be an argument of many tasks.

    The scheduler sends a task's arguments with each task, but a result only once to each worker.
    So a large constant becomes a task of its own. Unlike scattered data, that outlives any worker.
    """
    from distributed.protocol.pickle import dumps

    pickled: bytes = dumps(value)
    if len(pickled) < _LARGE_BYTES:
        return _Parcel(pickled)
    pieces = [
        client.submit(_Parcel, pickled[start : start + _PIECE_BYTES], pure=False)
        for start in range(0, len(pickled), _PIECE_BYTES)
    ]
    return pieces[0] if len(pieces) == 1 else client.submit(_joined, *pieces, pure=False)


def _joined(*pieces: _Parcel) -> _Parcel:
    return _Parcel(b"".join(piece.pickled for piece in pieces))
