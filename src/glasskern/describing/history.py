"""What was done to a model after its fit, in sentences."""

import re
from collections.abc import Callable
from typing import Any

from glasskern.describing import wording
from glasskern.describing.effect_scales import RATIO
from glasskern.model.reading.effects import INTERCEPT
from glasskern.model.record import Record
from glasskern.runtime.words import counted

Details = dict[str, Any]

# An edit's effects are on record as "value: effect; value: effect", and so are groups of levels.
_EFFECT = re.compile(r"(.*?): (-?\d[\d.]*(?:e[+-]\d+)?)(?:; |$)", re.DOTALL)
_GROUP_NUMBER = re.compile(r"(?:^|; )\d+: ")
_OF_REFIT = {
    "held": "These edited terms were held as given: {}.",
    "new_levels": "These new levels are scored as unseen ({}).",
    "empty": "These levels or bins had no rows, and keep their effects ({}).",
    "narrower": "The new rows cover less of the range of {}.",
}


def history_sentences(record: Record) -> list[str]:
    """A few for each change. One to a part of a premium has the action "edit (frequency)"."""
    said = []
    for change in record.history:
        action, _, part = change.action.removesuffix(")").partition(" (")
        try:
            sentences = _BY_ACTION[action](record, change.details)
        except (KeyError, TypeError, ValueError):  # A model file may hold any action and details.
            details = (f"{name} {value}" for name, value in change.details.items())
            sentences = [wording.phrases(f"It was changed by “{action}”", *details) + "."]
        where = [f"This was done to the model of the {part}."] if part else []
        said.append(wording.printable(" ".join(sentences + where)))
    return said


def _edit(record: Record, details: Details) -> list[str]:
    term, effects = details["term"], details["effects"]
    if effects == "dropped":
        said = [f"The term “{term}” was dropped."]
    elif term == INTERCEPT:
        said = [f"The intercept was set to {wording.number(float(effects), 6)}."]
    else:
        values, sizes = zip(*_EFFECT.findall(effects), strict=True)
        places = (_place(record, term, value) for value in values)
        each = map("{} {}".format, (wording.number(float(size), 6) for size in sizes), places)
        said = [f"The effect of “{term}” was set to {wording.joined(list(each))}."]
        if (model := record.as_prediction()) and model.head.has_ratios:
            ratios = wording.joined([RATIO.text(float(size)) for size in sizes])
            said.append(
                f"As ratios, those are {ratios}." if sizes[1:] else f"Its ratio is {ratios}."
            )
    if rows := details.get("refitted_rows"):
        said.append(f"The other terms were fitted again on {counted(rows, 'row')}.")
    return [*said, f"The reason given is “{details['reason']}”."]


def _place(record: Record, term: str, value: str) -> str:
    levels = next((c.levels for c in record.schema.columns if str(c.name) == term), ())
    if value == "gap" and value not in levels:
        return "for a missing value"
    return f"for “{value}”" if levels else f"at {value.removesuffix(' 00:00:00')}"


def _discretize(_: Record, details: Details) -> list[str]:
    said = [
        f"The curves were cut into bins, at most {details['max_bands']} each unless their edges "
        f"were given, and fitted again on {counted(details['rows'], 'row')}."
    ]
    for name, text in details.items():
        if name.startswith("groups of "):
            groups = [f"({levels})" for levels in _GROUP_NUMBER.split(text)[1:]]
            column, count = name.removeprefix("groups of "), counted(len(groups), "group")
            said.append(
                f"The levels of “{column}” were merged into {count}: {wording.joined(groups)}."
            )
    return said


def _refit(_: Record, details: Details) -> list[str]:
    said = [words.format(details[name]) for name, words in _OF_REFIT.items() if name in details]
    return [f"The same terms were fitted again on {counted(details['rows'], 'row')}.", *said]


def _combine(_: Record, details: Details) -> list[str]:
    frequency, severity = (
        f"a model of the {part}" + (f", “{details[part]}”," if details[part] else "")
        for part in ("frequency", "severity")
    )
    loading = wording.number(details["loading"], 6)
    return [f"The prediction is {frequency} times {severity} times a loading of {loading}."]


def _calibrate(_: Record, details: Details) -> list[str]:
    return [f"The prediction intervals were calibrated on {counted(details['rows'], 'row')}."]


_BY_ACTION: dict[str, Callable[[Record, Details], list[str]]] = {
    "edit": _edit,
    "discretize": _discretize,
    "refit": _refit,
    "combine": _combine,
    "calibrate": _calibrate,
}
