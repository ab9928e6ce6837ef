"""The one way to compile a loop over rows: by Numba, on first use, with a cache on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event

from glasskern.runtime.progress import announce_compilation

Function = TypeVar("Function", bound=Callable[..., Any])


class _Announcer(event.Listener):
    def on_start(self, _: object) -> None:
        announce_compilation()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())


def compiled(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk where a folder is writable.

    Numba's cache misses when a compiled function is an argument, and goes stale when a callee
    in another file changes. So a compiled function calls only those of its own file. Its
    `parallel=True` is unsafe after a fork: use `runtime.threads` instead.
    """
    if numba.config.DISABLE_JIT:  # Compiled arithmetic gives no warnings either.
        return np.errstate(all="ignore")(function)
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # No writable folder: compile in each process.
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


class _ForgivingCache(caching.FunctionCache):
    """An unreadable or unwritable file only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # The index is written first, and may now name a file of older code.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()
