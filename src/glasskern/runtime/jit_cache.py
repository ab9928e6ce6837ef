"""Numba's cache on disk, made harmless: any fault in it only costs a compilation."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _CheckedCode(caching.CompileResultCacheImpl):
    """Damaged machine code can still unpickle, and would then crash or miscalculate."""

    def reduce(self, compiled: Any) -> tuple[bytes, int]:
        data = serialize.dumps(super().reduce(compiled))
        return data, zlib.crc32(data)

    def rebuild(self, context: Any, stored: tuple[bytes, int]) -> Any:
        data, checksum = stored
        if zlib.crc32(data) != checksum:
            raise ValueError("The cached code is damaged.")
        return super().rebuild(context, pickle.loads(data))


class ForgivingCache(caching.FunctionCache):
    _impl_class = _CheckedCode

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
