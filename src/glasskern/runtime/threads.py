"""Threads that leave results independent of their number: fixed blocks, combined in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import sklearn  # noqa: F401 (It loads the OpenMP library whose limit is read.)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, -2 all but one, and so on.

    As in scikit-learn, those are within a container's quota and OpenMP's limit, which
    `OMP_NUM_THREADS`, joblib's workers and `threadpool_limits` set.
    """
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    limits = [pool["num_threads"] for pool in _controller().select(user_api="openmp").info()]
    cores: int = min([usable_cores(), *limits])
    return max(1, cores + 1 + (n_jobs or -1))


@cache
def usable_cores() -> int:
    """Those that the process's affinity and any container's quota allow. Asking reads files."""
    return int(joblib.cpu_count())


def row_blocks(n_rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def map_in_order(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """Like `map`, on threads. Few results wait at a time, so they may be large."""
    threads = min(thread_count(n_jobs), len(items)) if len(items) > 1 else 1
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Callable[[], Result]] = deque()
        for item in items:
            try:
                waiting.append(pool.submit(function, item).result)
            except RuntimeError:  # Pools take no work once the main thread has ended.
                waiting.append(partial(function, item))
            if len(waiting) > threads:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()


class _SharedBlasLimit:
    """The first fit to start sets the process's limit, and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                _in_brief_thread(lambda: self._undo.callback(_limit_blas().restore_original_limits))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                _in_brief_thread(self._undo.close)


def _in_brief_thread(action: Callable[[], object]) -> None:
    """While the thread that set a limit lives, threadpoolctl lets no other change it."""
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


_SHARED_LIMIT = _SharedBlasLimit()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """NumPy and SciPy each bring a pool of spinning threads, which starve each other and ours."""
    with _SHARED_LIMIT, _limit_blas():  # Some builds of BLAS have a limit for each thread.
        yield


def _limit_blas() -> Any:
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> Any:
    return ThreadpoolController()
