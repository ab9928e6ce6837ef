"""The arguments that every PSD estimator shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from glasskern.runtime.arguments import check_choice, check_count, check_positive, check_seed

_SEARCH_LANDMARKS = 200


@dataclass(frozen=True)
class PSDSettings:
    """`bandwidth` and `alpha` are None where they are to be chosen."""

    bandwidth: float | None
    n_landmarks: int | str | None
    alpha: float | None
    rng: np.random.RandomState
    tol: float
    max_iter: int

    @property
    def few_landmarks(self) -> int | str:
        """The landmarks of the many rough fits that choose the settings."""
        count = self.n_landmarks or _SEARCH_LANDMARKS
        return count if isinstance(count, str) else min(count, _SEARCH_LANDMARKS)


class PSDArguments:
    features: str
    bandwidth: Any
    n_landmarks: Any
    alpha: Any
    random_state: Any
    tol: float
    max_iter: int

    def _check_arguments(self) -> None:
        check_choice("features", self.features, ("learned", "gaussian"))
        check_positive("bandwidth", self.bandwidth, also=("auto",))
        check_count("n_landmarks", self.n_landmarks, also=("auto", None))
        check_positive("alpha", self.alpha, also=("auto",))
        check_seed(self.random_state)
        for name in ("bandwidth", "n_landmarks"):
            if self.features == "learned" and getattr(self, name) != "auto":
                raise ValueError(f'{name} is for features="gaussian"; learned features have none.')

    def _settings(self) -> PSDSettings:
        bandwidth, alpha = (None if v == "auto" else float(v) for v in (self.bandwidth, self.alpha))
        rng = check_random_state(self.random_state)
        return PSDSettings(bandwidth, self.n_landmarks, alpha, rng, self.tol, self.max_iter)
