"""statsforecast's models. Each takes y, a horizon and the seasons in steps, from the shortest.

It gives the forecast and the ends of its 90% interval. Only MSTL takes more than the first season.
"""

import numpy as np
from statsforecast import models


def _forecast(model, y, horizon):
    found = model.forecast(y, horizon, level=[90])
    return np.array([found[name] for name in ("mean", "lo-90", "hi-90")])


def by_ets(y, horizon, seasons):
    return _forecast(models.AutoETS(seasons[0]), y, horizon)


def by_theta(y, horizon, seasons):
    return _forecast(models.AutoTheta(seasons[0]), y, horizon)


def by_mstl(y, horizon, seasons):
    """A season must have come twice. Without any, what is left of MSTL is its trend's AutoETS."""
    seen = [season for season in seasons if 1 < season < len(y) / 2]
    return _forecast(models.MSTL(seen) if seen else models.AutoETS(model="ZZN"), y, horizon)


def by_seasonal_naive(y, horizon, seasons):
    return _forecast(models.SeasonalNaive(seasons[0]), y, horizon)


PEERS = {
    "AutoETS": by_ets,
    "AutoTheta": by_theta,
    "MSTL": by_mstl,
    "seasonal naive": by_seasonal_naive,
}
