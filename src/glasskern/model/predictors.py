"""Predictors: named sums of terms. A model has one, one per class, or a centre and a spread."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import rq

from glasskern.functions.grids import function_on
from glasskern.model.extrapolation import onward_errors
from glasskern.model.group_errors import GroupErrors
from glasskern.model.operations import ArrayOperations, Operations, V
from glasskern.model.terms import Key, Term, TermUncertainty
from glasskern.runtime.values import Flags, Floats, Ints, Value, replace

Features = Callable[[int], Floats]
"""The values of some rows, by the place of a feature."""


class Predictor(Value, frozen=True, dict=True):
    """The intercept, plus its terms, plus the feature `offset` as it is.

    `covariance_root` belongs to the terms' shared functions, with the intercept's 1 first. It is
    upper triangular, and is stored row by row without its zeros. `group_directions` are the few
    combinations of those functions' coefficients against which any random effects move.
    """

    name: str
    intercept: float
    terms: tuple[Term, ...] = ()
    offset: int | None = None
    covariance_root: Floats | None = None
    group_directions: Floats | None = None

    def _check(self) -> None:
        self._require(len(self.keys) == len(self.terms), "terms must differ")
        if self.covariance_root is not None:
            self._require(all(t.uncertainty for t in self.terms), "each term needs its uncertainty")
            size = self.n_shared
            fits = self.covariance_root.shape == (size * (size + 1) // 2,)
            self._require(fits, "the root must suit the terms")
            found = list(filter(None, (term.group_errors for term in self.terms)))
            shapes = {(each.couplings.shape[1], size) for each in found}
            fits = shapes <= {np.shape(self.group_directions)}  # type: ignore[arg-type]
            self._require(fits and len({e.n_normals for e in found}) < 2, "groups must agree")

    @property
    def keys(self) -> list[Key]:
        return list(self._by_key)

    def term(self, key: Key) -> Term:
        return self._by_key[key]

    def errors(self, feature: Features) -> Floats:
        """The posterior standard deviation √(‖rootᵀv‖² + `unshared_variance`), by feature.

        v holds the shared functions at a row.
        """
        rest = unshared_variance(self.terms, feature)
        errors: Floats = np.sqrt(np.sum(self.loadings(feature) ** 2, axis=0) + rest)
        return errors

    def loadings(self, feature: Features) -> Floats:
        """rootᵀv, as independent standard normals × rows."""
        return self.root().T @ self.shared_at(feature)

    def shared_at(self, feature: Features) -> Floats:
        """The shared functions × rows, less what each row's known groups make up for."""
        shared = [np.ones(len(feature(0)))]
        for term, own in zip(self.terms, self._uncertainties, strict=True):
            shared += own.shared_at(term.axes, [feature(j) for j in term.features])
        if moves := [z @ own.couplings for own, z in group_columns(self.terms, feature)]:
            return np.asarray(shared - (np.sum(moves, axis=0) @ self.group_directions).T)
        return np.array(shared)

    def covariances_of(self, j: int, values: Floats) -> Floats:
        """Of feature j's main effect at these values: with the rest's coefficients, then itself.

        The rest is `without_feature(j)`.
        """
        term, own = self.term((j,)), self.term((j,)).uncertainty
        assert own
        loadings = np.reshape(own.shared_at(term.axes, [values]), (-1, len(values)))
        rows = loadings.T @ self.root_of((j,))
        itself = rows @ rows.T + np.diag(function_on(term.axes, own.independent)(values) ** 2)
        return np.hstack([rows @ self._root_without(j).T, itself])

    def root_of(self, key: Key) -> Floats:
        """The rows of the covariance's root that belong to one term's shared functions."""
        return self.root(self.span_of(key))

    def span_of(self, key: Key) -> range:
        """The places of one term's shared functions among all."""
        ends = np.cumsum([1, *(each.n_shared for each in self._uncertainties)])
        place = self.keys.index(key)
        return range(ends[place], ends[place + 1])

    def without_feature(self, j: int) -> "Predictor":
        """Without the terms that read it. The others keep their own covariances."""
        terms = tuple(term for term in self.terms if j not in term.features)
        if self.covariance_root is None:
            return replace(self, terms=terms)
        root = rq(self._root_without(j), mode="economic")[0]
        root, directions = root[np.triu_indices(len(root))], self.group_directions
        directions = None if directions is None else directions[:, self._is_without(j)]
        return replace(self, terms=terms, covariance_root=root, group_directions=directions)

    def without_uncertainty(self) -> "Predictor":
        """Its terms keep their own confidence intervals, and it saves in far less room."""
        alone = replace(self, covariance_root=None, group_directions=None)
        return alone.without_facts("uncertainty")

    def without_facts(self, *names: str) -> "Predictor":
        """With these fields of its terms' profiles unknown."""
        unknown = dict.fromkeys(names)
        terms = (
            replace(t, profile=t.profile and replace(t.profile, **unknown)) for t in self.terms
        )
        return replace(self, terms=tuple(terms))

    def without_profiles(self) -> "Predictor":
        """It can still predict."""
        terms = tuple(replace(term, profile=None) for term in self.terms)
        return replace(self, terms=terms, covariance_root=None, group_directions=None)

    def _root_without(self, j: int) -> Floats:
        return self.root()[self._is_without(j)]

    def _is_without(self, j: int) -> Flags:
        counts = [1, *(each.n_shared for each in self._uncertainties)]
        return np.repeat([True, *(j not in t.features for t in self.terms)], counts)

    def root(self, rows: range | None = None) -> Floats:
        """Some rows of the covariance's root, or all.

        The rows before row i hold i·n − i(i − 1)/2 numbers.
        """
        assert self.covariance_root is not None
        size = self.n_shared
        rows = range(size) if rows is None else rows
        root = np.zeros((len(rows), size))
        for line, i in zip(root, rows, strict=True):
            start = i * size - i * (i - 1) // 2
            line[i:] = self.covariance_root[start : start + size - i]
        return root

    @cached_property
    def _by_key(self) -> dict[Key, Term]:
        return {term.key: term for term in self.terms}

    @property
    def _uncertainties(self) -> list[TermUncertainty]:
        return [term.uncertainty for term in self.terms if term.uncertainty]

    @property
    def n_shared(self) -> int:
        return 1 + sum(each.n_shared for each in self._uncertainties)


class Unshared(NamedTuple):
    """What some terms add to a predictor's variance besides their shared functions.

    `within` is Σ independent² and what any groups add, with new levels and groups about their own
    mean. Their effects are shifted from that to give the mean outcome, which adds the `shifts`.
    `beyond` is Σ onward², for values beyond the data, and the variance of a trend with a state.
    """

    within: Floats
    shifts: Floats
    beyond: Floats

    @classmethod
    def of(cls, terms: Sequence[Term], feature: Features) -> "Unshared":
        within, shifts, beyond = np.zeros((3, len(feature(0))))
        for term in terms:
            assert term.uncertainty
            values = [feature(j) for j in term.features]
            beyond += np.sum(onward_errors(term, values) ** 2, axis=0)
            if term.group_errors:
                continue
            own = function_on(term.axes, own_deviations(term))(*values) ** 2
            if term.paths:
                beyond += own
                continue
            within += own
            if term.uncertainty.new_level_excess:
                shifts += function_on(term.axes, term.uncertainty.independent)(*values) ** 2 - own
        if roots := [columns @ own.root for own, columns in group_columns(terms, feature)]:
            within += sum(roots[1:], roots[0]).power(2).sum(axis=1)
        for new in new_groups(terms, feature):
            within[new.rows] += np.sum(new.loadings**2, axis=1)
            shifts[new.rows] += new.shifts**2
        return cls(within, shifts, beyond)


def unshared_variance(terms: Sequence[Term], feature: Features) -> Floats:
    within, shifts, beyond = Unshared.of(terms, feature)
    return within + shifts + beyond


def own_deviations(term: Term) -> Floats:
    """Those of its independent part, by node; at a new level, about the levels' own mean."""
    assert term.uncertainty
    table = term.uncertainty.independent
    if excess := term.uncertainty.new_level_excess:
        table = np.sqrt(np.maximum(table**2 - excess * term.is_new, 0))
    return table


def group_columns(terms: Iterable[Term], feature: Features) -> Iterator[tuple[GroupErrors, Any]]:
    """For each random effect among the terms: its errors, and sparse rows × its coefficients."""
    for term in terms:
        if own := term.group_errors:
            yield own, own.columns_at(term.axes, [feature(j) for j in term.features])


class NewGroups(NamedTuple):
    """The `rows` whose group in one `column` is new or missing.

    Their `loadings` on that group's standard normals are about the groups' mean effect. The effects
    that the model gives them differ from that by their `shifts`.
    """

    column: int
    rows: Ints
    loadings: Floats
    shifts: Floats


def new_groups(terms: Sequence[Term], feature: Features) -> Iterator[NewGroups]:
    for j, own in random_effects(terms).items():
        is_new = own[0].is_new[own[0].axes[0].locate(feature(j))[0]]
        rows, shifts = np.flatnonzero(is_new | np.isnan(feature(j))), []
        at_rows = {k: feature(k)[rows] for term in own for k in term.features}
        for term in own:
            errors, values = term.group_errors, [at_rows[k] for k in term.features]
            assert errors
            means = errors.functions_at(term.axes, values) @ errors.means
            shifts.append(term.function(*values) * is_new[rows] - means)
        loadings = new_group_loadings(own, ArrayOperations(len(rows)), at_rows.__getitem__)
        yield NewGroups(j, rows, np.column_stack(loadings), np.sum(shifts, axis=0))


def random_effects(terms: Sequence[Term]) -> dict[int, list[Term]]:
    """By their column of groups."""
    found = [term for term in terms if term.group_errors]
    columns = sorted({term.features[0] for term in found})
    return {j: [term for term in found if term.features[0] == j] for j in columns}


def new_group_loadings(
    terms: Sequence[Term], ops: Operations[V], feature: Callable[[int], V]
) -> list[V]:
    """Of one column's random effects, on each standard normal of a group that is new."""

    def at_rows(term: Term, by_node: Floats) -> V:
        if len(term.axes) == 1:
            return ops.total(by_node[0], [])
        return ops.curve(term.axes[1].function(by_node), feature(term.features[1]))

    tables = [own.prior.T @ own.functions for term in terms if (own := term.group_errors)]
    return [
        ops.total(0.0, [at_rows(t, row) for t, row in zip(terms, rows, strict=True) if row.any()])
        for rows in zip(*tables, strict=True)
    ]
