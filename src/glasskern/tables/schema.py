"""The schema: how each column was read at fit time, and so how any later table is read."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from zoneinfo import ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats, Ints, Value, read_only
from glasskern.runtime.warning import warn
from glasskern.tables.arrow import unwrapped
from glasskern.tables.cells import (
    LEVEL_KINDS,
    Kind,
    as_labels,
    as_numbers,
    float_type,
    is_float32,
    label,
    numbers_and_zones,
    stored_kind,
)
from glasskern.tables.dates import (
    as_moments,
    local_changes,
    own_offsets,
    read_years,
    within_calendar,
)
from glasskern.tables.frames import Name, as_name, quote_columns, select
from glasskern.tables.levels import bin_spellings, plain_spelling
from glasskern.tables.narrow_floats import (
    halves_as_decimals,
    is_never_rounded,
    rounded_matches,
    with_exact_codes,
)
from glasskern.tables.surprises import (
    UsualShares,
    are_many,
    is_far_above,
    share_of_rows,
    warn_of_missing,
)


class Column(Value, frozen=True, dict=True):
    """One column. Encoded, a missing value is NaN and a level is its place in `levels`.

    Any other label is encoded as `len(levels)`. `pooled` counts the training levels that were
    too rare to list, and so share that code with unseen ones. `zone` is the time zone of the
    training dates: "" if they had none, and None if that is not known. The levels of an
    `ordered` category are in its own order, and those of any other are sorted. If it `is_group`,
    its levels are groups of rows, and new ones are to be expected. For dates that came with several
    offsets from UTC, `clock` is a zone that has just those, or "" if none has. Dates that
    were given `in_years` may be whole years in new rows too, and exports read them so. If levels
    were `merged`, that lists the groups which share their effects, and each level is in one.
    Where the rows chose them freely, `level_variance` is the prior variance that the levels had.
    """

    name: Name
    kind: Kind
    levels: tuple[str, ...] = ()
    pooled: int = 0
    special: tuple[float, ...] = ()
    zone: str | None = None
    ordered: bool = False
    is_group: bool = False
    clock: str | None = None
    in_years: bool = False
    merged: tuple[tuple[str, ...], ...] = ()
    level_variance: float | None = None

    def _check(self) -> None:
        self._require(len(set(self.levels)) == len(self.levels), "levels must differ")
        self._require(self.has_levels or not self.ordered, "only a category can be ordered")
        self._require(self.has_levels or not self.is_group, "only a category can hold groups")
        self._require(self.kind == "date" or not self.in_years, "only dates can be in years")
        if self.level_variance is not None:
            self._require(self.merged and self.level_variance > 0, "bad variance of merged levels")
        if self.merged:
            members = sorted(level for group in self.merged for level in group)
            self._require(all(self.merged) and members == sorted(self.levels), "bad merged levels")

    @property
    def has_levels(self) -> bool:
        return self.kind in LEVEL_KINDS

    @property
    def shown_zone(self) -> str | None:
        """The zone in which its dates are shown. Unlike the `local_zone`, it may be UTC."""
        return self.clock or self.zone

    @property
    def local_zone(self) -> str | None:
        """The zone of the model's clock, on which times without one are read; None for UTC."""
        zone = self.shown_zone
        return zone if zone and zone != "UTC" else None

    def date_label(self, moment: float) -> str:
        """An encoded date as a message shows it."""
        return str(label(as_moments(np.array([moment]), self.shown_zone)[0]))

    def encode(self, cells: Any, usual: Callable[[], UsualShares] | None = None) -> Floats:
        if self.in_years and stored_kind(cells, self.name) in ("number", "code"):
            return read_years(as_numbers(cells, "number", self.name), self.name)
        if not self.has_levels:
            values, zones = numbers_and_zones(cells, self.kind, self.name)
            if self.kind == "date":
                return self._on_own_clock(values, zones, cells)
            stored_as = float_type(unwrapped(cells))
            if self.special:
                values = with_exact_codes(values, self.special, stored_as, self.name)
            return halves_as_decimals(values, self.special) if stored_as is np.float16 else values
        cells = unwrapped(cells)
        places, labels = as_labels(cells, self.kind)
        known, rounded = self.places, {}
        if self.kind == "text" and (stored := stored_kind(cells, self.name)) != "text":
            known = self._places_of_booleans if stored == "boolean" else self._places_of_numbers
        if self.kind == "code":
            self._warn_of_rounded_codes(cells, labels)
            others = [text for text in labels if text and text not in known]
            rounded = rounded_matches(others, self.levels, is_float32(cells))
        other = len(self.levels)
        known = known | rounded if rounded else known
        codes = np.array([known.get(text, other) if text else np.nan for text in labels], float)
        unseen = {int(k): str(labels[k]) for k in np.flatnonzero(codes == other)}
        if unseen and not self.is_group:
            self._warn_of_unseen(unseen, places, usual)
        return codes[places]

    # These are kept, so that one row costs no pass over the levels.

    @cached_property
    def places(self) -> dict[str, int]:
        """Each level's place, by its label and then by any other spelling of a bin."""
        places = {level: i for i, level in enumerate(self.levels)}
        for i, level in enumerate(self.levels):
            for spelling in bin_spellings(level):
                places.setdefault(spelling, i)
        return places

    @cached_property
    def leaders(self) -> Ints:
        """For each level, any other label and the missing value: the first place in its group."""
        leaders = np.arange(len(self.levels) + 2)
        for group in self.merged:
            places = [self.places[level] for level in group]
            leaders[places] = min(places)
        return leaders

    @cached_property
    def group_names(self) -> dict[str, str]:
        """Of the merged levels."""
        return {level: f"group {k}" for k, own in enumerate(self.merged, 1) for level in own}

    def group_weights(self, weights: Floats) -> Floats:
        """From the weight at each node, that of its whole group."""
        if not self.merged:
            return weights
        return np.bincount(self.leaders, weights).astype(float)[self.leaders]

    @cached_property
    def _places_of_numbers(self) -> dict[str, int]:
        """A reader that took "01234" for 1234 must still find the level."""
        return {label(level, "code"): i for i, level in enumerate(self.levels)} | self.places

    @cached_property
    def _places_of_booleans(self) -> dict[str, int]:
        """As must one that took "TRUE" for True."""
        return {label(level, "boolean"): i for i, level in enumerate(self.levels)} | self.places

    @cached_property
    def _plain_spellings(self) -> dict[str, str]:
        return {plain_spelling(level): level for level in self.levels}

    def _warn_of_rounded_codes(self, cells: Any, labels: list[str | None]) -> None:
        if cells.dtype.kind == "f" and any(2**53 <= abs(float(t)) < np.inf for t in labels if t):
            warn(
                f"Column {self.name!r} holds codes from 2⁵³ up as floats, which may have merged "
                "some. Store them as text, or as nullable integers, such as pandas' Int64."
            )

    def _on_own_clock(self, seconds: Floats, zones: set[str], cells: Any) -> Floats:
        """Dates whose `zones` differ in kind from training's: they lack one, or training did."""
        if self.zone == "" and (local := zones - {"", "UTC"}):
            warn(
                f"Column {self.name!r} had no time zone in training, but holds times in "
                f"{min(local)}. Each is read as its own clock shows it. If training had another "
                "zone's times, such as UTC, convert these and drop the zone."
            )
            return within_calendar(seconds + np.nan_to_num(own_offsets(cells)))
        if "" in zones and self.clock == "":
            warn(
                f"Column {self.name!r} had offsets from UTC in training that fit no one time zone, "
                "so its times without a zone are read as UTC. Give them their offsets."
            )
        if "" in zones and self.local_zone:
            try:
                starts, offsets = local_changes(self.local_zone)
            except (ZoneInfoNotFoundError, ValueError):
                raise ValueError(
                    f"Column {self.name!r} was trained in the time zone {self.local_zone!r}, whose "
                    "rules this computer lacks. Give the times their offsets, or update tzdata."
                ) from None
            ahead = offsets[np.searchsorted(starts[1:], seconds, "right")]
            return within_calendar(seconds - ahead * np.isnan(own_offsets(cells)))
        return seconds

    def _warn_of_unseen(
        self, unseen: dict[int, str], places: Ints, usual: Callable[[], UsualShares] | None
    ) -> None:
        """`unseen` maps some of the values in `places` to their labels."""
        rows = np.bincount(places)
        count, n_rows = int(rows[list(unseen)].sum()), len(places)
        said = []
        if not self.pooled:  # A pooled label may have been seen.
            known = self._plain_spellings
            if text := next((t for t in unseen.values() if plain_spelling(t) in known), None):
                said.append(
                    f"Column {self.name!r} holds {text!r}, which counts as unseen: training had "
                    f"{known[plain_spelling(text)]!r}."
                )
        if usual and are_many(count, n_rows) and is_far_above(count, n_rows, usual().unseen):
            commonest = unseen[max(unseen, key=rows.__getitem__)]
            said.append(
                f"Column {self.name!r} has {'unseen or pooled' if self.pooled else 'unseen'} "
                f"labels, such as {commonest!r}, in {share_of_rows(count, n_rows)}. They get no "
                "effect of their own. Check that they are spelled as in training."
            )
        if said:
            warn(" ".join(said))


class Notation(Value, frozen=True):
    """How the training file wrote its values, as far as `glasskern fit` was told by flags.

    `percentages` names the columns, and the target, whose numbers had percent signs. `encoding` is
    Python's name for that of a file that was not Unicode.
    """

    na: tuple[str, ...] = ()
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    percentages: tuple[str, ...] = ()
    encoding: str | None = None


class Schema(Value, frozen=True):
    """Only the command reads `notation`, for a file that it would refuse or might misread.

    `dropped` has the places, in the training table, of the columns that edits have barred.
    It also has those that `max_terms` left `unread`, which keep their names there.
    """

    columns: tuple[Column, ...]
    notation: Notation | None = None
    dropped: tuple[int, ...] = ()
    unread: tuple[tuple[int, Name], ...] = ()

    def _check(self) -> None:
        self._require(len(set(self.names)) == len(self.columns), "column names must differ")

    @property
    def names(self) -> list[Name]:
        return [column.name for column in self.columns]

    def position(self, name: object, argument: str) -> int:
        """The place of the column that the user named in `argument`."""
        self.refuse_unread(name, argument)
        return position_of(name, self.names, argument)

    def refuse_unread(self, name: object, argument: str) -> None:
        if as_name(name) in dict(self.unread).values():
            raise ValueError(f"{argument} names column {name!r}, which max_terms left out.")

    def select(self, X: Any, reader: str = "the model") -> Any:
        """Its own columns of a table, not yet converted."""
        return select(X, self.names, reader, self.dropped)

    @property
    def offered_names(self) -> list[Name]:
        """With the `unread` ones in their places."""
        named = dict([*zip(self._places, self.names, strict=True), *self.unread])
        return [named[place] for place in sorted(named)]

    def without(self, j: int, is_barred: bool = True) -> "Schema":
        place, columns = self._places[j], (*self.columns[:j], *self.columns[j + 1 :])
        unread = self.unread if is_barred else (*self.unread, (place, self.names[j]))
        return Schema(columns, self.notation, tuple(sorted((*self.dropped, place))), unread)

    @property
    def _places(self) -> list[int]:
        dropped = set(self.dropped)
        return [k for k in range(len(self.columns) + len(dropped)) if k not in dropped]

    def encode(
        self, X: Any, reader: str = "the model", usual: Callable[[int], UsualShares] | None = None
    ) -> Floats:
        """Return a read-only matrix, rows × columns. A table of float64 is seldom copied.

        With `usual`, which takes a column's place, far more missing values or unseen labels than
        in training get a warning.
        """
        table = self.select(X, reader)
        if all(map(_takes_numbers_as_they_are, self.columns)) and _is_plain_numbers(table):
            matrix = np.asarray(table, dtype=float)
        else:
            frame = pd.DataFrame(table, copy=False)
            matrix = np.empty(frame.shape, order="F")
            for j, (_, cells) in enumerate(frame.items()):
                matrix[:, j] = self.columns[j].encode(cells, partial(usual, j) if usual else None)
        if not np.isfinite(matrix).all():
            self._refuse_infinity(matrix)
            if usual:
                warn_of_missing(matrix, (column.name for column in self.columns), usual)
        return read_only(matrix)

    def _refuse_infinity(self, matrix: Floats) -> None:
        infinite = np.isinf(matrix)
        if infinite.any():
            names = [self.names[j] for j in np.flatnonzero(infinite.any(axis=0))]
            raise ValueError(
                f"There is an infinite value (inf) in {quote_columns(names)}. "
                "Replace it with a number or a missing value."
            )


def position_of(name: object, names: list[Name], argument: str) -> int:
    if as_name(name) not in names:
        raise ValueError(
            f"{argument} names column {name!r}, but the table has {quote_columns(names)}."
        )
    return names.index(as_name(name))


def _takes_numbers_as_they_are(column: Column) -> bool:
    return column.kind == "number" and all(map(is_never_rounded, column.special))


def _is_plain_numbers(table: Any) -> bool:
    dtypes = [table.dtype] if isinstance(table, np.ndarray) else table.dtypes.tolist()
    return all(isinstance(t, np.dtype) and t.kind in "fiub" and t != np.float16 for t in dtypes)


def role_position(schema: Schema, name: Any, role: str) -> int | None:
    """The place of a column that gets no term: the offset, or the exposure."""
    if name is None:
        return None
    if np.ndim(name):
        raise ValueError(f"{role} takes the name of a column of X, not its values.")
    j = schema.position(name, role)
    if schema.columns[j].is_group:
        raise ValueError(f"Column {name!r} cannot be both the {role} and the groups.")
    if schema.columns[j].kind not in ("number", "duration") or schema.columns[j].special:
        raise ValueError(f"The {role} column {name!r} must hold plain numbers.")
    return j


def role_values(
    X: Floats, schema: Schema, j: int | None, role: str, *, fitting: bool = False
) -> Floats | None:
    """The column's values. An exposure of 0 can be predicted for, but not learnt from."""
    if j is None:
        return None
    values = np.ascontiguousarray(X[:, j])
    faults = {"has a missing value": np.isnan(values)}
    if role == "exposure":
        faults |= {"is negative": values < 0, "is 0": (values == 0) & fitting}
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(
                f"The {role} column {schema.names[j]!r} {fault} in {rows.sum():,} of its rows."
                + " Such rows tell nothing of a rate, so drop them." * (fault == "is 0")
            )
    return values
