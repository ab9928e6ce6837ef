"""Version 1's sums of terms as predictors, whose terms carry their own profiles."""

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Grid
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime.values import replace
from glasskern.storage.v1 import layout


def bare_predictor(name: str, old: layout.TermSumV1) -> Predictor:
    terms = tuple(Term(term.columns, _function(term.function)) for term in old.terms)
    return Predictor(name, old.intercept, terms)


def profiled_predictor(name: str, old: layout.ScoreV1, offset: int | None = None) -> Predictor:
    bare = bare_predictor(name, old.function)
    noises = old.uncertainty.terms if old.uncertainty else [None] * len(bare.terms)
    if not len(bare.terms) == len(old.profiles) == len(noises):
        raise ValueError("each term needs one profile, and one share of any uncertainty")
    terms = tuple(
        replace(term, profile=_profile(profile, noise))
        for term, profile, noise in zip(bare.terms, old.profiles, noises, strict=True)
    )
    root = old.uncertainty.root if old.uncertainty else None
    return replace(bare, terms=terms, offset=offset, covariance_root=root)


def _function(
    old: layout.CurveV1 | layout.LevelTableV1 | layout.SurfaceV1,
) -> Curve | LevelTable | Grid:
    match old:
        case layout.CurveV1():
            return Curve(
                old.knots, old.pieces, old.missing, old.special, old.special_effects, old.unit
            )
        case layout.LevelTableV1():
            return LevelTable(old.effects, old.other, old.missing)
        case layout.SurfaceV1():
            return Grid(tuple(map(_axis, old.axes)), old.effects)


def _axis(old: layout.AxisV1) -> Axis:
    if isinstance(old, layout.LevelAxisV1):
        return LevelAxis(old.n_levels)
    return NumberAxis(old.knots, old.special, old.straight)


def _profile(old: layout.TermProfileV1, noise: layout.TermNoiseV1 | None) -> TermProfile:
    return TermProfile(
        axes=tuple(map(_axis, old.axes)),
        weights=old.weights,
        importance=old.importance,
        degrees_of_freedom=old.degrees_of_freedom,
        shape=old.shape,
        errors=old.errors,
        uncertainty=TermUncertainty(noise.shared, noise.alone) if noise else None,
    )
