"""The arguments that name terms, `interactions` and `smoothing`, as the solver takes them."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from numbers import Integral
from typing import Any

from glasskern.gam.selection.interactions import Interactions
from glasskern.gam.terms.base import MainEffect, refusal
from glasskern.model.terms import Key, key_of
from glasskern.runtime.arguments import check_count, check_positive
from glasskern.tables.frames import Name, as_list, as_name
from glasskern.tables.schema import Schema

Asked = str | int | list[Any]
"""Automatic, a count of pairs, or terms by their columns' names."""

_MOST_TERMS = 300
# As many as an export takes. A number has about so many nodes in a triple.
_MOST_TRIPLE_CELLS, _NUMBER_NODES = 200_000, 13


def asked_interactions(given: Any) -> Asked:
    """The argument `interactions`, checked as far as it can be without the table."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    check_count("interactions", given, least=0, also=("auto",))
    return "auto" if given == "auto" else int(given)


def check_max_order(given: Any) -> None:
    if not isinstance(given, Integral) or given not in (2, 3):
        raise ValueError(
            f"max_order must be 2 or 3; got {given!r}. For curves alone, give interactions=0."
        )


def interacting_columns(asked: Asked) -> set[Name]:
    terms = asked if isinstance(asked, list) else []
    return {as_name(name) for names in terms for name in as_list(names)}


def read_interactions(
    asked: Asked, schema: Schema, main_effects: Sequence[MainEffect]
) -> Interactions:
    if not isinstance(asked, list):
        _refuse_too_many(asked if isinstance(asked, int) else 0)
        return asked
    place = {each.column: k for k, each in enumerate(main_effects)}
    terms: dict[Key, tuple[int, ...]] = {}
    for names in asked:
        columns = [schema.position(name, "interactions") for name in as_list(names)]
        if len(columns) not in (2, 3) or len(place.keys() & columns) != len(columns):
            raise ValueError(
                "interactions must list pairs of two columns that have terms, or triples of three; "
                f"got {names!r}."
            )
        _check_interaction(names, [main_effects[place[j]] for j in columns], schema)
        columns.sort(key=lambda j: main_effects[place[j]].varies_by_period)
        columns.sort(key=lambda j: not main_effects[place[j]].is_absorbed)
        terms.setdefault(key_of(columns), tuple(place[j] for j in columns))
    _refuse_too_many(len(terms))
    return list(terms.values())


def _check_interaction(names: Any, margins: Sequence[MainEffect], schema: Schema) -> None:
    term = f"The {'pair' if len(margins) == 2 else 'triple'} {names!r}"
    if cause := refusal(margins):
        raise ValueError(f"{term} {cause}.")
    columns = [schema.columns[each.column] for each in margins]
    cells = prod(len(each.levels) + 2 if each.has_levels else _NUMBER_NODES for each in columns)
    if len(margins) == 3 and cells > _MOST_TRIPLE_CELLS:
        raise ValueError(
            f"{term} would be a table of about {cells:,} cells; the most is "
            f"{_MOST_TRIPLE_CELLS:,}. Merge some levels, or name its pairs instead."
        )


def _refuse_too_many(count: int) -> None:
    if count > _MOST_TERMS:
        raise ValueError(f"interactions asks for {count:,} terms; the most is {_MOST_TERMS}.")


def check_smoothing(given: Any) -> None:
    if not isinstance(given, Mapping):
        check_positive("smoothing", given)
        return
    for term, factor in given.items():
        check_positive(f"The smoothing of {term!r}", factor)


def read_term_smoothing(
    given: Mapping[Any, float],
    schema: Schema,
    main_effects: Sequence[MainEffect],
    interactions: Interactions,
    max_order: int,
) -> dict[Key, float]:
    """Each named term's factor. A term that the model cannot come to have is refused."""
    by_column, factors = {each.column: each for each in main_effects}, {}
    for term, factor in given.items():
        key = key_of(schema.position(name, "smoothing") for name in _columns_of(term, schema))
        if not key or len(by_column.keys() & key) != len(key):
            raise ValueError(f"smoothing names {term!r}, which has no term.")
        if len(key) == 1 and by_column[key[0]].varies_by_period:
            raise ValueError(f"smoothing names {term!r}, the baseline, which is not smoothed.")
        if isinstance(interactions, str | int):
            most = max_order if interactions == "auto" else 2  # A number counts pairs.
            is_possible = bool(interactions) and len(key) <= most
            is_possible &= len(key) == 1 or not refusal([by_column[j] for j in key])
        else:
            is_possible = key in [
                key_of(main_effects[k].column for k in own) for own in interactions
            ]
        if len(key) > 1 and not is_possible:
            raise ValueError(
                f"smoothing names {term!r}, which the model will not have. List it in interactions."
            )
        if key in factors:
            raise ValueError(f"smoothing names the term {term!r} twice.")
        factors[key] = float(factor)
    return factors


def _columns_of(term: Any, schema: Schema) -> list[Any]:
    """JSON has no tuple for a key, so a term may also be given by its heading, "a & b"."""
    if isinstance(term, str) and term not in schema.names:
        return list(term.split(" & "))
    return as_list(term)
