"""The sweep's tables. Each holds one hazard, and comes with new rows whose truth is known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

HAZARDS = (
    "plain",
    "bootstrap",
    "join",
    "wild_targets",
    "heavy_tails",
    "rare_events",
    "uneven_weights",
    "sampled_by_target",
    "small_groups",
    "far_values",
    "beyond_the_data",
    "unseen_levels",
    "short_and_wide",
)
N_ROWS, WILD = 1500, 99_999
OTHER_LENGTHS = {"rare_events": 4500, "sampled_by_target": 12_000, "short_and_wide": 120}
# The rows in each level of the column "unit".
ROWS_PER_UNIT = {"small_groups": 3, "unseen_levels": 15}


@dataclass(frozen=True)
class Case:
    """`new_linear` is the true sum of effects in each new row, and `new_y` a draw from it.

    Where the outcome has several such sums, it is sums × rows.
    """

    hazard: str
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray
    new_X: pd.DataFrame
    new_linear: np.ndarray
    new_y: np.ndarray

    @property
    def plain_columns(self) -> list[str]:
        """Those that bear on the target only if it has a signal."""
        return [c for c in self.X if c in ("a", "b", "c", "kind") or c.startswith("more")]

    def rows(self, chosen: np.ndarray) -> "Case":
        return replace(self, X=self.X.iloc[chosen], y=self.y[chosen], weights=self.weights[chosen])


def draw_case(model, hazard: str, has_signal: bool, seed: int) -> Case:
    rng = np.random.default_rng([seed, HAZARDS.index(hazard)])
    n_rows, n_more = OTHER_LENGTHS.get(hazard, N_ROWS), 20 * (hazard == "short_and_wide")
    X, new_X = columns(rng, n_rows, n_more), columns(rng, n_rows, n_more)
    of_units = np.zeros(n_rows)
    if hazard in ROWS_PER_UNIT:
        units = np.arange(n_rows) // ROWS_PER_UNIT[hazard]
        of_units = rng.normal(0, 0.7, n_rows)[units]
        # New units have the same effects under other names, so that their mean is known.
        X["unit"], new_X["unit"] = ([f"{age} {k}" for k in units] for age in ("old", "new"))
        if hazard == "small_groups":
            X["c"] = X["c"].to_numpy()[units]
    if hazard == "beyond_the_data":
        new_X["a"] = rng.choice([-1, 1], n_rows) * rng.uniform(2, 4, n_rows)
    linear, new_linear = (of_units + each for each in model.effects(rng, X, new_X, has_signal))
    y, new_y = (model.outcomes(rng, *each, hazard) for each in ((X, linear), (new_X, new_linear)))
    if not model.takes_text:
        X, new_X = (each.assign(kind=each["kind"].map(ord)) for each in (X, new_X))
    return spoiled(Case(hazard, X, y, np.ones(n_rows), new_X, new_linear, new_y), model, rng)


def columns(rng: np.random.Generator, n_rows: int, n_more: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "a": rng.uniform(-2, 2, n_rows),
            "b": rng.normal(size=n_rows),
            "c": rng.exponential(size=n_rows),
            "kind": rng.choice(list("pqrs"), n_rows),
            **{f"more {j}": rng.normal(size=n_rows) for j in range(n_more)},
        }
    )


def signal(X: pd.DataFrame) -> np.ndarray:
    """Mostly what a GLM can fit, so that it is a hard peer. The other columns are noise."""
    return np.asarray(0.5 * X["a"] + 0.4 * np.sin(1.5 * X["b"]) + 0.4 * (X["kind"] == "s"))


def spoiled(case: Case, model, rng: np.random.Generator) -> Case:
    n_rows = len(case.y)
    few = rng.choice(n_rows, rng.integers(1, 6), replace=False)
    match case.hazard:
        case "bootstrap":
            return case.rows(rng.integers(n_rows, size=n_rows))
        case "join":
            return case.rows(np.repeat(np.arange(n_rows), rng.geometric(0.3, n_rows)))
        case "wild_targets":
            y = case.y.copy()
            y.reshape(n_rows, -1)[few, 0] = WILD
            return replace(case, y=y)
        case "uneven_weights":
            return replace(case, weights=rng.lognormal(0, 1.2, n_rows))
        case "sampled_by_target":
            chances = np.where(model.is_of_interest(case.y), 1, 1 / 20)
            kept = np.flatnonzero(rng.random(n_rows) < chances)
            return replace(case, weights=1 / chances).rows(kept)
        case "far_values":
            X = case.X.copy()
            X.loc[few, "a"] = 999_999
            return replace(case, X=X)
    return case
