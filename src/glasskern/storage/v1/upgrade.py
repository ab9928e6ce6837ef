"""From version 1's six kinds of record to today's, with the same predictions.

When today's record changes, this follows it, and `layout` stays as it is.
"""

import math
from typing import Any

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.functions.gaussian.density import Density
from glasskern.functions.gaussian.form import GaussianForm
from glasskern.model.certificate import Certificate
from glasskern.model.features import PredictorFeature
from glasskern.model.heads import AnyHead
from glasskern.model.heads.base import CENTRE, LOG_SPREAD
from glasskern.model.heads.bases import Basis, Forms, KernelBasis, WaveBasis
from glasskern.model.heads.classes import LogitHead, SoftmaxHead
from glasskern.model.heads.mean import MeanHead
from glasskern.model.heads.quantiles import QuantileHead, SortedQuantileHead
from glasskern.model.heads.square import SquareHead
from glasskern.model.heads.variance import VarianceHead
from glasskern.model.predictors import Predictor
from glasskern.model.record import DensityRecord, PredictionRecord
from glasskern.storage.v1 import layout, summaries
from glasskern.storage.v1.predictors import bare_predictor, profiled_predictor
from glasskern.tables.schema import Column, Schema
from glasskern.tables.special_codes import rounded_code

_LINEARIZED = "linearized"
# Of the estimators with a sum of terms. Version 1 left that to the class, and did not record it.
_TAKE_GAPS = ("AdditiveClassifier", "AdditiveRegressor")


def upgrade(old: layout.AnyRecordV1, estimator: str) -> PredictionRecord | DensityRecord:
    """Raises a ValueError if the parts of the record do not agree."""
    if isinstance(old, layout.AdditiveRecordV1):
        return _additive(old, takes_gaps=estimator in _TAKE_GAPS)
    if old.classes:
        raise ValueError("only a sum of terms has classes")
    match old:
        case layout.DensityRecordV1():
            return _density(old)
        case layout.NonNegativeRecordV1():
            return _nonnegative(old)
        case layout.VarianceRecordV1() | layout.QuantileRecordV1():
            return _spread(old)


def _schema(old: layout.RecordV1) -> Schema:
    return Schema(
        tuple(
            Column(c.name, c.kind, c.levels, c.pooled, special=_matched_codes(old, j), zone=c.zone)
            for j, c in enumerate(old.schema.columns)
        )
    )


def _matched_codes(old: layout.RecordV1, j: int) -> tuple[float, ...]:
    """Version 1 missed a code that a float32 had rounded, and learned its effect at a knot.

    Rows with that value must still reach the knot, so the column no longer lists the code.
    """
    scores: tuple[layout.ScoreV1, ...] = ()
    if isinstance(old, layout.AdditiveRecordV1):
        scores = old.scores
    elif isinstance(frame := getattr(old, "frame", None), layout.LearnedFrameV1):
        scores = (frame.centre,)
    curves = [t.function for score in scores for t in score.function.terms if t.columns == (j,)]
    knots = [curve.knots for curve in curves if isinstance(curve, layout.CurveV1)]

    def was_missed(code: float) -> bool:
        single = rounded_code(code, np.float32)
        return single != code and any(single in own for own in knots)

    return tuple(code for code in old.schema.columns[j].special if not was_missed(code))


def _common_fields(old: layout.RecordV1) -> dict[str, Any]:
    proof = old.certificate
    return {
        "schema": _schema(old),
        "certificate": Certificate(proof.objective, proof.gap, proof.converged, proof.iterations),
        "n_rows": old.n_rows,
        "target": old.target,
        "choices": old.choices,
        "arrays": old.arrays,
    }


def _additive(old: layout.AdditiveRecordV1, takes_gaps: bool) -> PredictionRecord:
    head = _link_head(old)
    if len(old.scores) != len(head.predictors):
        raise ValueError("the scores must suit the link")
    predictors = [
        profiled_predictor(name, each, old.offset)
        for name, each in zip(head.predictors, old.scores, strict=True)
    ]
    objectives = {}
    if isinstance(old, layout.NetworkRecordV1):
        predictors.append(profiled_predictor(_LINEARIZED, old.linearized))
        objectives[_LINEARIZED] = old.linearized_loss
    return PredictionRecord(
        **_common_fields(old),
        takes_gaps=takes_gaps,
        summaries=summaries.from_profiles(predictors[0], _schema(old)),
        predictors=tuple(predictors),
        head=head,
        objectives=objectives,
    )


def _link_head(old: layout.AdditiveRecordV1) -> AnyHead:
    match old.link:
        case "identity" | "log" if old.family and not old.classes:
            return MeanHead(old.link, old.family, old.power, old.exposure)
        case "logit" if old.exposure is None:
            return LogitHead(old.classes)
        case "softmax" if old.exposure is None and old.offset is None:
            return SoftmaxHead(old.classes)
    raise ValueError("the classes, the family, the offset and the exposure must suit the link")


def _density(old: layout.DensityRecordV1) -> DensityRecord:
    density, form = old.density, old.density.form
    gaussians = GaussianForm(form.means, form.covariances, form.factor, form.log_mixture)
    return DensityRecord(
        **_common_fields(old),
        takes_gaps=False,
        summaries=summaries.from_histograms(old.histograms or [None] * len(old.schema.columns)),
        density=Density(gaussians, density.centre, density.scale, density.bounds, density.shown),
        total=old.total,
    )


def _nonnegative(old: layout.NonNegativeRecordV1) -> PredictionRecord:
    features = old.function.features
    basis: Basis
    predictors: tuple[Predictor, ...] = ()
    if isinstance(features, layout.MeanFeaturesV1):
        predictors = (bare_predictor(CENTRE, features.mean),)
        basis = WaveBasis((CENTRE,), (_ranks(features.ranks),), features.unit)
    else:
        basis = KernelBasis(features.landmarks, features.widths)
    return PredictionRecord(
        **_common_fields(old),
        takes_gaps=False,
        summaries=summaries.from_histograms(old.histograms),
        predictors=predictors,
        head=SquareHead(Forms(basis, (old.function.factor,))),
    )


def _spread(old: layout.VarianceRecordV1 | layout.QuantileRecordV1) -> PredictionRecord:
    source, schema = old.frame, _schema(old)
    basis: Basis
    derived: tuple[PredictorFeature, ...] = ()
    if isinstance(source, layout.LearnedFrameV1):
        centre = profiled_predictor(CENTRE, source.centre)
        log_spread = profiled_predictor(LOG_SPREAD, source.log_spread)
        derived = (PredictorFeature(_name_of_centre(schema), CENTRE),)
        ranks = _ranks(source.centre_ranks), _ranks(source.spread_ranks)
        basis = WaveBasis((CENTRE, LOG_SPREAD), ranks)
        known = summaries.from_profiles(centre, schema)
    else:
        if source.spread <= 0:
            raise ValueError("the spread must be positive")
        centre = Predictor(CENTRE, source.centre)
        log_spread = Predictor(LOG_SPREAD, math.log(source.spread))
        basis = KernelBasis(source.kernel.landmarks, source.kernel.widths, has_constant=True)
        known = summaries.from_histograms(old.histograms)
    head, levels = _spread_head(old, Forms(basis, old.factors, old.linear))
    return PredictionRecord(
        **_common_fields(old),
        takes_gaps=isinstance(source, layout.LearnedFrameV1),
        summaries=summaries.sharpened(known, old.typical, old.histograms),
        predictors=(centre, log_spread, *levels),
        head=head,
        derived=derived,
    )


def _spread_head(
    old: layout.VarianceRecordV1 | layout.QuantileRecordV1, forms: Forms
) -> tuple[AnyHead, list[Predictor]]:
    """With the predictors that it reads beside the centre and the spread."""
    if isinstance(old, layout.VarianceRecordV1):
        return VarianceHead(forms), []
    if not old.monotone:
        return QuantileHead(old.levels, old.coverage, forms), []
    head = SortedQuantileHead(old.levels, old.coverage)
    if len(old.monotone) != len(head.predictors):
        raise ValueError("each level needs a model")
    return head, list(map(bare_predictor, head.predictors, old.monotone))


def _name_of_centre(schema: Schema) -> str:
    name = f"({CENTRE})"
    while name in schema.names:
        name = f"({name})"
    return name


def _ranks(old: layout.RanksV1) -> Curve:
    if old.values.shape != old.shares.shape:
        raise ValueError("each ranked value needs one share")
    return NumberAxis(old.values).function(np.r_[old.shares, 0])
