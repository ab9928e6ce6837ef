"""The zone that is found behind offsets from UTC."""

import numpy as np
import pandas as pd
import pytest

from glasskern.tables.clocks import Readings, own_offsets


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("Australia/Melbourne", "Australia/Sydney"),
        ("Pacific/Auckland", "Pacific/Auckland"),
        ("Europe/Paris", "Europe/Berlin"),
        ("America/New_York", "America/New_York"),
    ],
)
def test_a_shared_clock_is_named_for_a_place_where_people_live(written, found):
    times = pd.Series(pd.date_range("2013-01-01", periods=730, freq="D", tz=written))
    moments = np.array([each.timestamp() for each in times])
    assert Readings.of(moments, own_offsets(times)).zone() == found
