"""Typing a file's columns of text, from all their rows or from a saved schema."""

import json
import re
import shlex
import unicodedata
from functools import cached_property
from typing import Any

import pandas as pd

from glasskern.tables.cells import Kind
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written import dates
from glasskern.tables.files.written.numbers import (
    LIKE_A_NUMBER,
    are_codes,
    are_mixed_codes,
    are_plain,
    decimal_marks,
    read_numbers,
    with_every_digit,
)
from glasskern.tables.schema import Column

# The words that people write for a missing value.
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}
# Among other words these are levels: "None" is an answer to "Which garage?".
MISSING_AMONG_VALUES = ["None", "none", "na", "NAN", "Null"]
# The marks of UCI, and of SAS and Stata. They mean missing only among numbers, dates and times.
MISSING_MARKS = ["?", "."]

_BOOLEANS = {"true": True, "false": False}
_LOOKS: dict[Kind, str] = {
    "date": dates.LIKE_A_DATE,
    "number": LIKE_A_NUMBER,
    "time": dates.LIKE_A_TIME,
    "duration": dates.LIKE_A_DURATION,
}
_ODD_SPACES = "[\u00a0\u2009\u202f]"


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: outer spaces and Unicode spellings."""
    return re.sub(_ODD_SPACES, " ", unicodedata.normalize("NFC", text)).strip()


class WrittenColumns:
    """Types the columns of a frame of text whose index holds line numbers.

    Each distinct word is read once, in a series indexed by the line where it first occurs.
    `sep` is None for a workbook.
    """

    def __init__(self, cells: Any, sep: str | None, options: FileOptions) -> None:
        self._cells, self._sep, self._options = cells, sep, options
        self._given_missing = {tidy(word) for word in options.na}
        self._missing = MISSING | self._given_missing
        self._marks = decimal_marks(options.decimal, options.thousands)
        self.mixed_codes: set[str] = set()
        """The columns that `infer` read as text, though most of their words are numbers."""
        self.doubtful_fractions: dict[str, str] = {}
        """By column, a word such as 1.759 that was read as a fraction beside the likes of 660."""
        self.equal_labels: dict[str, tuple[str, str]] = {}
        """By column, two words such as 250.1 and 250.10 that `labels` kept apart."""

    def labels(self, name: str) -> Any:
        """Type a declared category. It is text wherever numbers would merge two of its words."""
        cells = self.infer(name, is_category=True)
        if cells.dtype.kind != "f":
            return cells
        words, rows = self._words(name, self._missing)
        words = words[cells.loc[words.index].notna()]
        codes = with_every_digit(words, cells.loc[words.index])
        distinct = codes[~words.duplicated()]
        if not distinct.duplicated().any():
            return _spread(codes, rows)
        twins = words[codes == distinct[distinct.duplicated()].iloc[0]].unique()
        self.equal_labels[name] = twins[0], twins[1]
        return _spread(words, rows)

    def infer(self, name: str, *, is_category: bool = False) -> Any:
        """Type a column by its words. In a category, numbers and other words may mix."""
        words, rows = self._words(name, self._missing)
        values = words[~words.isin(MISSING_AMONG_VALUES)]
        unmarked = values[~values.isin(MISSING_MARKS)]
        kind = self._kind(values, unmarked, rows)
        if kind == "text" or (values.empty and not words.empty):
            return _spread(words, rows)
        if kind == "boolean":
            return _spread(values.str.lower().map(_BOOLEANS).astype("boolean"), rows)
        readings = self._number_readings(unmarked) if kind == "number" else {}
        if is_category:
            are_numbers = _complete(readings) and not words.str.endswith("%").any()
            if not are_numbers or len(unmarked) < len(words):
                return _spread(words, rows)
        if readings and not _complete(readings):
            is_number = readings[_best(readings)].notna()
            if are_mixed_codes(unmarked[is_number], unmarked[~is_number]):
                self.mixed_codes.add(name)
                return _spread(words, rows)
        setting = shlex.quote(f"categorical={json.dumps([name], ensure_ascii=False)}")
        advice = f" If the column holds labels, give --set {setting}, or --drop it."
        if readings:
            return _spread(self._numbers(unmarked, readings, name, advice), rows)
        return _spread(self._read(unmarked, kind, name, advice), rows)

    def conform(self, name: str, column: Column) -> Any:
        """Read a column as the kind that it had at fit time."""
        if column.kind == "text":
            levels = {tidy(level): level for level in column.levels}
            missing = ((MISSING | {"None"}) - set(levels)) | self._given_missing
            words, rows = self._words(name, missing)
            return _spread(words.astype(object).map(lambda word: levels.get(word, word)), rows)
        words, rows = self._words(name, {*self._missing, *MISSING_AMONG_VALUES, *MISSING_MARKS})
        if column.kind == "boolean":
            spelled = _BOOLEANS | {"1": True, "0": False, "1.0": True, "0.0": False}
            values = words.str.lower().map(spelled).astype("boolean")
            _refuse_unread(words, values, name, "true or false", "")
        elif column.kind == "number" and words.str.lower().isin(list(_BOOLEANS)).all():
            values = (words.str.lower() == "true").astype(float)
        elif column.in_years and not words.str.fullmatch(dates.LIKE_A_DATE, case=False).all():
            values = self._read(words, "number", name, "")
        elif column.kind == "code" and not _complete(self._number_readings(words)):
            values = words  # A word among the codes is one more unseen level.
        elif column.kind == "code":
            values = _codes(words, self._read(words, "number", name, ""), column.levels)
        else:
            values = self._read(words, column.kind, name, "")
        return _spread(values, rows)

    def _words(self, name: str, missing: set[str]) -> tuple[Any, Any]:
        """The distinct words that are not `missing`, and the first line of each row's word."""
        cells = self._cells[name]
        places = pd.factorize(cells)[0]
        words = cells[~pd.Index(places).duplicated()]
        rows = pd.Series(words.index[places], cells.index, name=name)
        is_plain = words.str.fullmatch("[ -~]*")
        words = words.str.strip()
        if not is_plain.all():
            words = words.map(tidy).astype(cells.dtype)
        return words[~words.isin(list(missing))], rows

    def _kind(self, words: Any, unmarked: Any, rows: Any) -> Kind:
        """`unmarked` is `words` without the marks that mean missing only among numbers or dates."""
        if 0 < len(unmarked) < len(words):
            kind = self._kind(unmarked, unmarked, rows)
            if kind in _LOOKS and self._all_look_like(unmarked, kind):
                return kind
        if words.empty:
            return "number"
        if words.str.lower().isin(list(_BOOLEANS)).all():
            return "boolean"
        form = self._options.date_format
        if form and dates.read_dates(words, form).notna().all():
            return "date"
        if are_plain(words):
            return "text" if are_codes(words) else "number"
        counts = rows.value_counts()[words.index]
        shares = {}
        for kind, pattern in _LOOKS.items():
            alike = words.str.fullmatch(f"(?:{pattern})", case=False).astype(bool)
            # By rows, and by words too: a mark for a missing value may fill most of the rows.
            shares[kind] = max(counts[alike].sum() / counts.sum(), alike.mean())
            if alike.all():
                break
        kind = max(shares, key=shares.__getitem__)
        return "text" if shares[kind] <= 0.5 or (kind == "number" and are_codes(words)) else kind

    def _all_look_like(self, words: Any, kind: Kind) -> bool:
        form = self._options.date_format
        if kind == "date" and form and dates.read_dates(words, form).notna().all():
            return True
        return bool(words.str.fullmatch(f"(?:{_LOOKS[kind]})", case=False).all())

    def _read(self, words: Any, kind: Kind, name: str, advice: str) -> Any:
        if kind == "number":
            return self._numbers(words, self._number_readings(words), name, advice)
        if kind == "date":
            return self._dates(words, name, advice)
        read = dates.read_times_of_day if kind == "time" else dates.read_durations
        values = read(words)
        _refuse_unread(words, values, name, f"a {kind}", advice)
        return values

    def _numbers(self, words: Any, readings: dict[str, Any], name: str, advice: str) -> Any:
        mark = _best(readings)
        _refuse_two_scales(words[readings[mark].isna()], words, name)
        advice = f" If it is a number, write it plainly or give --decimal or --thousands.{advice}"
        _refuse_unread(words, readings[mark], name, "a number", advice)
        if (line := _disagreement(readings)) is not None:
            # A workbook's true numbers say nothing of how its text was typed.
            marks = self._marks_in_use if self._sep else set()
            # Only where semicolons hint at decimal commas is a lone 1.234 ambiguous.
            if "." in words[line] and (self._sep == "," or (self._sep != ";" and not marks)):
                marks = marks | {"."}
            if len(marks) != 1:
                raise ValueError(
                    f"Line {line}: {words[line]!r} in column {name!r} could be "
                    f"{readings['.'][line]:g} or {readings[','][line]:g}. Give --decimal '.' or "
                    "--decimal ','."
                )
            (mark,) = marks
            if mark in words[line] and words.str.fullmatch(r"-?[1-9]\d{1,2}").any():
                self.doubtful_fractions[name] = words[line]
        missing = read_numbers(
            pd.Series(sorted(self._given_missing), dtype=words.dtype), mark, None
        )
        return readings[mark].mask(readings[mark].isin(missing))

    def _number_readings(self, words: Any) -> dict[str, Any]:
        def read(some: Any, marks: list[str]) -> dict[str, Any]:
            return {mark: read_numbers(some, mark, self._options.thousands) for mark in marks}

        # A mark that fails on the first words matters only if no mark reads them all.
        likely = read(words, _complete(read(words.head(50), self._marks)))
        return likely if _complete(likely) else read(words, self._marks)

    @cached_property
    def _marks_in_use(self) -> set[str]:
        """The decimal marks of those columns that can be read in only one way."""
        columns = (self._words(name, {*self._missing, *MISSING_MARKS})[0] for name in self._cells)
        complete = (_complete(self._number_readings(words)) for words in columns)
        return {marks[0] for marks in complete if len(marks) == 1}

    def _dates(self, words: Any, name: str, advice: str) -> Any:
        readings = dates.date_readings(words, self._options.date_format)
        values = readings[_best(readings)]
        advice = f" If it is a date, give --date-format, such as %d/%m/%y.{advice}"
        _refuse_unread(words, values, name, "a date in a known form", advice)
        if (line := _disagreement(readings)) is not None:
            flags = " or ".join(f"--date-format {form}" for form in _complete(readings))
            raise ValueError(
                f"Line {line}: {words[line]!r} in column {name!r} could have the day or the "
                f"month first. Give {flags}."
            )
        return dates.in_their_zones(values, words)


def _codes(words: Any, values: Any, levels: tuple[str, ...]) -> Any:
    """With every digit, unless the fit had them as floats, and so knows them only rounded."""
    codes = with_every_digit(words, values)
    if codes is values or any(
        text.lstrip("-").isdigit() and int(text) != float(text) for text in levels
    ):
        return codes
    known = set(map(float, levels))
    is_rounded = (
        code != value and value in known for code, value in zip(codes, values, strict=True)
    )
    return values if any(is_rounded) else codes


def _spread(values: Any, rows: Any) -> Any:
    return values.reindex(rows.to_numpy()).set_axis(rows.index).rename(rows.name)


def _best(readings: dict[str, Any]) -> str:
    return max(readings, key=lambda way: readings[way].count())


def _complete(readings: dict[str, Any]) -> list[str]:
    return [way for way, values in readings.items() if values.notna().all()]


def _disagreement(readings: dict[str, Any]) -> int | None:
    """The first line on which two ways that each read the whole column differ."""
    first, *others = (readings[way] for way in _complete(readings))
    return next(
        (int((first != other).idxmax()) for other in others if (first != other).any()), None
    )


def _refuse_two_scales(unread: Any, words: Any, name: str) -> None:
    signed, bare = words[words.str.endswith("%")], unread[unread.str.fullmatch(r"[-+]?[\d.,]+")]
    if len(signed) and len(bare):
        raise ValueError(
            f"Line {bare.index[0]}: {bare.iloc[0]!r} in column {name!r} has no percent sign, but "
            f"{signed.iloc[0]!r} on line {signed.index[0]} has. Write them all one way."
        )


def _refuse_unread(words: Any, values: Any, name: str, wanted: str, advice: str) -> None:
    if values.isna().any():
        line = values.isna().idxmax()
        word = words[line][:60]
        raise ValueError(
            f"Line {line}: {word!r} in column {name!r} is not {wanted}. If it marks a missing "
            f"value, give --na {word!r}.{advice}"
        )
