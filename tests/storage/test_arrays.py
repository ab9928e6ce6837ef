import base64
import struct

import msgspec
import numpy as np
import pytest

from glasskern.storage.arrays import restore_array, store_array


def as_json(array):
    return msgspec.json.decode(msgspec.json.encode(store_array(array)))


def packed(shape, name, data):
    return {"shape": shape, "type": name, "data": base64.b64encode(data).decode()}


def test_up_to_256_numbers_stay_readable():
    array = np.arange(256.0).reshape(128, 2) / 3
    assert as_json(array) == array.tolist()


@pytest.mark.parametrize(
    ("last", "name", "code"),
    [
        (0.5, "float32", "f"),
        (float(np.float32(0.1)), "float32", "f"),
        (0.1, "float64", "d"),
        (1e300, "float64", "d"),
        (1e-300, "float64", "d"),
    ],
)
def test_more_are_packed_in_the_smallest_type_that_loses_nothing(last, name, code):
    values = [*range(256), last]
    assert as_json(np.array(values)) == packed([257], name, struct.pack(f"<257{code}", *values))


@pytest.mark.parametrize(
    "shape", [(0,), (3, 0), (0, 3), (0, 0), (2, 0, 4), (5, 3), (300, 0), (40, 9), (7, 8, 9)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_comes_back_to_the_bit(shape, dtype, order):
    array = np.random.default_rng(0).normal(size=shape).astype(dtype, order=order)
    array.flat[:1] = -0.0
    back = restore_array(as_json(array))
    assert (back.shape, back.dtype) == (shape, np.float64)
    assert back.tobytes() == array.astype(float).tobytes()
    assert as_json(back) == as_json(array)


@pytest.mark.parametrize("size", [1, 300])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_is_refused_both_ways(size, value):
    array = np.r_[np.zeros(size - 1), value]
    with pytest.raises(ValueError, match="NaN or infinity"):
        store_array(array)
    for name, layout in ("float32", "<f4"), ("float64", "<f8"):
        with pytest.raises(ValueError, match="NaN or infinity"):
            restore_array(packed([size], name, array.astype(layout).tobytes()))


@pytest.mark.parametrize(
    "stored",
    [
        packed([3], "float32", bytes(8)),
        packed([2], "float32", bytes(9)),
        packed([-1], "float32", bytes(8)),
        packed([4], "float16", bytes(8)),
        packed([2], "float32", bytes(8)) | {"data": "not base64"},
        packed([2], "float32", bytes(8)) | {"order": "F"},
        [[1.0], [1.0, 2.0]],
        [None],
        ["1"],
        1.0,
    ],
)
def test_a_faulty_array_is_refused(stored):
    with pytest.raises((ValueError, msgspec.ValidationError)):
        restore_array(stored)
