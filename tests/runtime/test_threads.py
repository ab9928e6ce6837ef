"""Threads keep to the limits that are set, and a fit leaves those of BLAS as it found them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event, get_ident

import joblib
import pytest
from samples import numbers
from threadpoolctl import ThreadpoolController, threadpool_limits

import glasskern as gk
from glasskern.runtime.threads import map_in_order, single_threaded_blas, thread_count

LATE_FIT = """
import threading
import numpy as np
from glasskern import AdditiveRegressor
from glasskern.runtime.threads import map_in_order

def late():
    threading.main_thread().join()
    x = np.arange(50.0)
    print(round(AdditiveRegressor().fit(x[:, None], 2 * x).predict([[10]])[0]))
    print(*map_in_order(abs, range(-5, 0), n_jobs=2))

threading.Thread(target=late).start()
"""


def blas_pools():
    return ThreadpoolController().select(user_api="blas").info()


def blas_threads():
    return {pool["num_threads"] for pool in blas_pools()}


@pytest.fixture
def two_threads():
    """As a process starts: with no limit of threadpoolctl's still open."""
    before = max(blas_threads())

    def set_threads(count):
        for pool in ThreadpoolController().select(user_api="blas").lib_controllers:
            pool._get_symbol("openblas_set_num_threads")(count)

    if {pool["internal_api"] for pool in blas_pools()} != {"openblas"}:
        pytest.skip("This test sets the threads of OpenBLAS.")
    set_threads(2)
    yield
    set_threads(before)


class Paused(gk.AdditiveRegressor):
    """Waits inside its fit until it is told to go on."""

    def _solve(self, training, progress):
        self.has_started.set()
        assert self.may_go_on.wait(60)
        return super()._solve(training, progress)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_overlapping_fits_restore_the_threads_when_the_last_ends(two_threads, order):
    X, _, y, _ = numbers(50)
    models, fits, before = [Paused(), Paused()], [], blas_threads()
    assert 2 in before  # A BLAS that was built without threads stays at 1.
    with ThreadPoolExecutor(2) as pool:
        for model in models:
            model.has_started, model.may_go_on = Event(), Event()
            fits.append(pool.submit(model.fit, X, y))
            assert model.has_started.wait(60)
        found = []
        for k in order:
            models[k].may_go_on.set()
            fits[k].result()
            found.append(blas_threads())
    assert found == [{1}, before]


def test_a_fit_may_outlive_the_main_thread():
    done = subprocess.run([sys.executable, "-c", LATE_FIT], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["20", "5 4 3 2 1"], done.stderr


def test_a_users_own_limit_is_restored_even_after_a_failure():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert 2 in before
        with single_threaded_blas():
            assert blas_threads() == {1}
        with pytest.raises(KeyboardInterrupt), single_threaded_blas():
            raise KeyboardInterrupt
        assert blas_threads() == before


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"])
def test_a_limit_from_outside_holds_unless_n_jobs_is_given(variable):
    """joblib counts the second variable as it counts a container's quota."""
    code = "from glasskern.runtime.threads import *; print(*map(thread_count, (None, -1, -2, 3)))"
    limited = os.environ | {variable: "1"}
    done = subprocess.run([sys.executable, "-c", code], env=limited, capture_output=True, text=True)
    assert done.stdout == "1 1 1 3\n", done.stderr


def test_the_limit_of_threadpoolctl_holds():
    with threadpool_limits(1):
        assert set(map_in_order(lambda _: get_ident(), range(9))) == {get_ident()}
    with threadpool_limits(2):
        assert thread_count(None) == min(2, joblib.cpu_count())
