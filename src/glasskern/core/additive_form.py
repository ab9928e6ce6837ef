"""Predicting and reading, written once for every model that is a sum of terms."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from glasskern.core import reading
from glasskern.core.estimator import Estimator
from glasskern.core.losses import mean_of
from glasskern.core.records import AdditiveRecord
from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.cells import from_seconds


class AdditiveForm(Estimator[AdditiveRecord]):
    def explain(self, X: Any) -> Any:
        """Split each row's score into its terms.

        Returns a frame with X's index, a column "(intercept)", and one column per term. The
        effects are on the link scale (log-odds for a classifier), and a row sums to its score.
        """
        index = X.index if isinstance(X, pd.DataFrame) else None
        return reading.explanation(self._fitted, self._rows(X), index)

    def curve(self, term: Any) -> Any:
        """List the effect of one term, which is addressed by its column.

        Returns a frame of `value`, `kind` ("value", "missing", "special" or "pooled"), `effect`
        and `weight`, the weight of the training rows at or near that value.
        """
        return reading.curve_frame(self._fitted, reading.term_position(self._fitted, term))

    def summary(self) -> Any:
        """List the terms, the most important first.

        Returns a frame of `importance` (the term's standard deviation over the training rows),
        `degrees_of_freedom` and `shape`.
        """
        return reading.summary_frame(self._fitted)

    def _scores(self, X: Any) -> Floats:
        return self._fitted.scores[0].function(self._rows(X), getattr(self, "n_jobs", None))

    def _rows(self, X: Any) -> Floats:
        record = self._fitted
        matrix = self._encode(X, record.schema)
        for term in record.scores[0].function.terms:
            j, curve = term.columns[0], term.function
            column = record.schema.columns[j]
            if column.kind != "date" or not isinstance(curve, Curve) or curve.pieces[-1, 1:].any():
                continue
            if (matrix[:, j] > (last := curve.knots[-1])).any():
                warn(
                    f"Column {column.name!r} has dates past {from_seconds(last, 'date')}, the last "
                    "one in training. Its curve is flat there: no trend is carried on."
                )
        return matrix


class AdditiveFormClassifier(ClassifierMixin, AdditiveForm):
    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`."""
        return self._scores(X)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, as rows × classes."""
        scores = self._scores(X)
        return np.column_stack([mean_of(-scores, "logit"), mean_of(scores, "logit")])

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        is_second = self._scores(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
