"""Predicting and reading, written once for every model that is a sum of terms."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from glasskern.core.losses import mean_of
from glasskern.estimators.base import Estimator
from glasskern.estimators.partitionwise import partitionwise
from glasskern.functions.curves import Curve
from glasskern.functions.sums import TermSum
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Schema
from glasskern.tables.targets import row_weights, scored_labels


class AdditiveForm(Estimator[AdditiveRecord]):
    @partitionwise
    def explain(self, X: Any) -> Any:
        """Split each row's score into its terms.

        Returns a frame with X's index, and the columns "(intercept)", "(offset)" if there is one,
        and one per term; a pair is headed "a & b". The effects are on the link scale, and a row
        sums to its score. With more than two classes the columns are (class, term).
        """
        index = X.index if isinstance(X, pd.DataFrame) else None
        return reading.explanation(self._fitted, self._rows(X), index)

    def curve(self, term: Any) -> Any:
        """List the effect of one term, which is addressed by its column or by a tuple of two.

        Returns a frame of `value`, `kind` ("value", "missing", "special" or "pooled"), `effect`,
        its 90% band from `lower` to `upper`, and the `weight` of the training rows at or near that
        value, times any exposure. A pair adds `value_2` and `kind_2`; more than two classes add
        `class`. SATURNN and its kernels have no band, and give NaN for it.
        """
        return reading.curve_of_all_classes(self._fitted, reading.term_position(self._fitted, term))

    def summary(self) -> Any:
        """List the terms, the most important first.

        Returns a frame of `importance` (the term's standard deviation over the training rows),
        `degrees_of_freedom` and `shape`.
        """
        return reading.summary_frame(self._fitted)

    def _scores(self, X: Any) -> Floats:
        return self._fitted.score_rows(self._rows(X), getattr(self, "n_jobs", None))

    def _rows(self, X: Any) -> Floats:
        record = self._fitted
        matrix = self._encode(X, record.schema, record.scores[0])
        warn_past_last_date(record.scores[0].function, record.schema, matrix)
        return matrix


def warn_past_last_date(function: TermSum, schema: Schema, X: Floats) -> None:
    for term in function.terms:
        j, curve = term.columns[0], term.function
        column = schema.columns[j]
        if column.kind != "date" or not isinstance(curve, Curve) or curve.pieces[-1, 1:].any():
            continue
        if (X[:, j] > (last := curve.knots[-1])).any():
            shown = f"{from_seconds(last, 'date')}{' UTC' if column.zone else ''}"
            warn(
                f"Column {column.name!r} has dates past {shown}, the last "
                "one in training. Its curve is flat there: no trend is carried on."
            )


class AdditiveFormClassifier(ClassifierMixin, AdditiveForm):
    @partitionwise
    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`; with more than two classes, scores as rows × classes."""
        return self._scores(X)

    @partitionwise
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, as rows × classes."""
        scores = self._scores(X)
        if scores.ndim == 2:
            return mean_of(scores, "softmax")
        return np.column_stack([mean_of(-scores, "logit"), mean_of(scores, "logit")])

    @partitionwise
    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        scores = self._scores(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else 1 * (scores > 0)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of the rows whose likeliest class is the true one."""
        found = self.predict(X)
        truth = scored_labels(y, len(found), self._name)
        weights = row_weights(sample_weight, len(found))
        warn_if_reordered(X, y, sample_weight)
        return float(accuracy_score(truth, found, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
