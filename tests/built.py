"""Regressors built from given functions, for terms that no small fit would have."""

import numpy as np

import glasskern as gk
from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.functions.grids import function_on
from glasskern.model.heads import MeanHead
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term, TermProfile
from glasskern.tables.schema import Schema


def regressor(columns, terms, seed=0):
    """`terms` maps the places of some columns to their axes. The effects are random."""
    rng = np.random.default_rng(seed)

    def term(features, axes):
        sizes = [axis.size for axis in axes]
        profile = TermProfile(tuple(axes), np.ones(sizes), 1.0)
        return Term(features, function_on(axes, rng.normal(size=sizes)), profile)

    record = PredictionRecord(
        schema=Schema(tuple(columns)),
        certificate=gk.Certificate(0.0, 0.0, True, 1),
        n_rows=100,
        summaries=(None,) * len(columns),
        predictors=(Predictor("linear", 0.5, tuple(map(term, terms, terms.values()))),),
        head=MeanHead("identity", "gaussian"),
    )
    return gk.AdditiveRegressor()._adopt(record)


def of_one_column(column, axis=None):
    return regressor([column], {(0,): [axis or LevelAxis(len(column.levels))]})


def even_axis(n_nodes):
    return NumberAxis(np.linspace(-2, 2, n_nodes - 1))
