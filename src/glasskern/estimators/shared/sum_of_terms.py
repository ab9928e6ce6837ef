"""Predicting and reading, written once for every model that is a sum of terms."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from glasskern.estimators.base import Estimator
from glasskern.estimators.shared.partitionwise import partitionwise
from glasskern.metrics import scores
from glasskern.model.heads.classes import ClassHead
from glasskern.model.operations import label_array
from glasskern.model.reading.contrasts import contrast
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.rating import Rating
from glasskern.model.reading.reasons import Reasons
from glasskern.model.reading.shares import column_importances
from glasskern.model.record import PredictionRecord
from glasskern.runtime.arguments import check_level
from glasskern.runtime.values import Floats


class SumOfTerms(Estimator[PredictionRecord]):
    @property
    def feature_importances_(self) -> Floats:
        """For each column of X, the standard deviation of its value in `explain(by="column")`.

        It is on the link scale, and is estimated from the training rows' weights in each term.
        """
        return column_importances(self._fitted)

    @partitionwise
    def explain(self, X: Any, *, by: str = "term", predictor: Any = "mean") -> Any:
        """Split each row's linear predictor into its terms, or among the columns of X.

        Returns a frame with X's index, and the columns "(intercept)", "(offset)" if there is one,
        and one per term; a pair is headed "a & b". The effects are on the link scale, and a row
        sums to that predictor. With more than two unordered classes the columns are (class, term).

        `by="column"` gives one value for each column of X instead: its Shapley (SHAP) value, with
        the columns taken as independent. An interaction's marginal means go to its columns, the
        rest is shared equally, and its overall mean joins "(intercept)".

        `predictor` says which sum of terms to read, here and in `curve`, `contrast`, `table` and
        `summary`. A regressor may also have "dispersion", its log; and "zero", the log-odds that y
        is 0. Beside that hurdle, "mean" is the log of the size of a y that is not 0. Under
        competing risks, it must name a cause.
        """
        index = X.index if isinstance(X, pd.DataFrame) else None
        return Effects.of(self._fitted.part(predictor)).explanation(self._encode(X), index, by)

    @partitionwise
    def reasons(
        self, X: Any, *, adverse: Any = None, top: int = 4, baseline: str = "average"
    ) -> Any:
        """Rank the columns that push each row most towards the adverse outcome.

        Returns a frame with X's index: `reason_1`, a column's name; `effect_1`, its push on the
        link scale, which is positive; `reason_2`, and so on. Where a row runs out of reasons they
        are None and NaN: a column that helps it, or does nothing, is never one. Pushes are the
        values of `explain(by="column")`, and of equal ones the earlier column's is first.

        Args:
            adverse: The class that counts against a row; of ordered classes, the lowest or the
                highest. A regressor and a survival model count upwards, and take none.
            top: How many reasons.
            baseline: "average" measures a push from the training rows' average, and "best" from
                the column's most favourable effect among those that training rows reached.
        """
        index = X.index if isinstance(X, pd.DataFrame) else None
        ranking = Reasons.of(self._fitted, adverse)
        return ranking.frame(self._encode(X), index, top, baseline, self._n_jobs)

    def curve(
        self, term: Any, *, at: Any = None, level: float = 0.9, predictor: Any = "mean"
    ) -> Any:
        """List the effect of one term, which is addressed by its column or by a tuple of columns.

        Returns a frame of `value`, `kind` ("value", "missing", "special" or "pooled"), `effect`,
        its confidence interval from `lower` to `upper`, and the `weight` of the training rows at or
        near that value, times any exposure. A pair adds `value_2` and `kind_2`, and a triple
        `value_3` and `kind_3` too; more than two unordered classes add `class`. SATURNN, its
        kernels and an edited term have no interval, and give NaN for it.

        Args:
            term: A column, or a tuple of columns.
            at: A value or a list, in the column's own type, with None in a list for a missing one.
                For a pair or a triple, tuples in the order of `term`, or a frame. By default, the
                term's own knots and levels.
            level: That of the confidence interval.
            predictor: Which sum of terms to read, as in `explain`.
        """
        check_level("level", level)
        effects = Effects.of(self._fitted.part(predictor))
        if at is None:
            return effects.curves(effects.find(term), level)
        return effects.curves_at(term, at, level)

    def contrast(
        self, term: Any, base: Any, value: Any, *, level: float = 0.95, predictor: Any = "mean"
    ) -> Any:
        """Say how far the linear predictor moves when a column goes from `base` to `value`.

        Returns a frame with a row for each value: the `difference`, and its confidence interval
        from `lower` to `upper`. A log or logit link adds `ratio`, `ratio_lower` and `ratio_upper`:
        a rate ratio, or the odds ratio of `classes_[1]`, or with `ordinal` of a higher class. The
        column's pairs and triples count too, averaged over the training rows. SATURNN, its kernels
        and an edited model give NaN for the bounds.

        Args:
            term: A column; or a pair or a triple, whose columns then move together.
            base: A value in the column's own type, None for a missing one, or a list with one for
                each `value`. For a pair or a triple, a value is a tuple in the order of `term`.
            value: A value or a list.
            level: That of the confidence interval.
            predictor: Which sum of terms to read, as in `explain`.
        """
        check_level("level", level)
        return contrast(Effects.of(self._fitted.part(predictor)), term, base, value, level)

    def table(
        self, *, base: Any = None, points: Any = None, adverse: Any = None, predictor: Any = "mean"
    ) -> Any:
        """List the whole model as a rating table, from which any prediction can be worked out.

        Returns a frame with "(intercept)" and then every term's rows: `term`, `value` (a label),
        `kind` ("band", "knot", "level", "special code", "unseen", or "gap" for a missing value),
        `low` and `high`, `effect`, `ratio` (NaN without a log or logit link), and the `share` of
        the training weight. A band holds low ≤ x < high, with dates and times in seconds. Between
        knots, interpolate the effects. Merged levels add their `group`. A pair or a triple repeats
        the columns that place a row, with `_2` and `_3`; more than two unordered classes add
        `class`.

        Args:
            base: A dict from columns to the values whose effect is to be 0, and whose ratio 1.
                The intercept makes up for it, so no prediction changes.
            points: For two classes, (a score, the odds against `adverse` at that score, the points
                that double those odds). It adds `points`, which sum to a row's score.
            adverse: The class that gets likelier as the points fall.
            predictor: Which sum of terms to read, as in `explain`.
        """
        return Rating.of(self._fitted.part(predictor), base, points, adverse).frame()

    def summary(self, *, predictor: Any = "mean") -> Any:
        """List the terms, the most important first.

        Returns a frame of `importance` (the term's standard deviation over the training rows),
        `degrees_of_freedom`, `shape` and `p_value`. That tests whether the term is 0, given the
        others, and is NaN where no test can be trusted. `standard_deviation` is that of a random
        effect, and else NaN. `concurvity` is the share of the term's variance that the other terms
        could take over: near 1, it cannot be told from them.
        """
        return Effects.of(self._fitted.part(predictor)).summary()


class SumOfTermsClassifier(ClassifierMixin, SumOfTerms):
    @partitionwise
    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`; with more than two classes, rows × classes."""
        found = self._by_class(self._head.log_odds, X)
        return found[:, 1] - found[:, 0] if len(self.classes_) == 2 else found

    @partitionwise
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, as rows × `classes_`."""
        return self._by_class(self._head.probabilities, X)

    @partitionwise
    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        head, matrix = self._head, self._encode(X)
        return self._fitted.compute(lambda rows: {0: head.likeliest(rows)}, matrix, self._n_jobs)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of the rows whose likeliest class is the true one."""
        rows = self._given(X, y, sample_weight)
        return scores.accuracy(self._fitted, rows, self._name, self._n_jobs)

    def _by_class(self, outputs: Callable[[Any], list[Any]], X: Any) -> Floats:
        """Rows × `classes_`. A head lists ordered classes in their own order instead."""
        labels = label_array(self._head.classes).tolist()
        found = self._fitted.compute(
            lambda rows: dict(zip(labels, outputs(rows), strict=True)),
            self._encode(X),
            self._n_jobs,
        )
        return np.column_stack([found[label] for label in self.classes_.tolist()])

    @property
    def _head(self) -> ClassHead:
        return cast(ClassHead, self._fitted.head)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
