"""Constants that every task of a pass needs, such as the terms' tables.

The scheduler sends a task's arguments with each task, but a task's result only once to each worker.
So a large constant becomes a task of its own. Unlike scattered data, that outlives any worker.
"""

import pickle
from functools import cached_property
from typing import Any

# Below this, one more task before a pass costs more than the copies do.
_LARGE_BYTES = 100_000
# Each piece is one message to the scheduler, which Dask wants to be under 10 MB.
_PIECE_BYTES = 4_000_000


class Parcel:
    """A pickled value, which is unpickled once on each worker."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    @cached_property
    def contents(self) -> Any:
        return pickle.loads(self.pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.pickled,)

    def __sizeof__(self) -> int:
        """None to speak of: Dask would else move a batch to the constant, if that is larger."""
        return 0


def sent_once(client: Any, value: Any) -> Any:
    """A `Parcel` or a future of one, to be an argument of many tasks."""
    from distributed.protocol.pickle import dumps

    pickled: bytes = dumps(value)
    if len(pickled) < _LARGE_BYTES:
        return Parcel(pickled)
    pieces = [
        client.submit(Parcel, pickled[start : start + _PIECE_BYTES], pure=False)
        for start in range(0, len(pickled), _PIECE_BYTES)
    ]
    return pieces[0] if len(pieces) == 1 else client.submit(_joined, *pieces, pure=False)


def _joined(*pieces: Parcel) -> Parcel:
    return Parcel(b"".join(piece.pickled for piece in pieces))
