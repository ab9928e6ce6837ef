"""Each kind of model's plot, and its own part of the report.

A module here has two functions. `figure(record, term)` draws the plot. `facts(record, test)` gives
the name of its "template" and what that reads, with the page's "galleries".
"""

from typing import Any

from glasskern.reporting.kinds import densities, nonnegative, ranges, samples, sums

LAYOUTS: dict[str, Any] = {
    **dict.fromkeys(("mean", "hurdle", "hazard", "competing"), sums),
    **dict.fromkeys(("logit", "softmax", "ordinal", "sequential"), sums),
    **dict.fromkeys(("quantiles", "sorted quantiles", "variance"), ranges),
    **dict.fromkeys(("density", "intensity"), densities),
    "square": nonnegative,
    "table density": samples,
}
