"""What each kind of model gives and promises, in plain words."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from glasskern.describing import wording
from glasskern.describing.sums import (
    SURVIVAL_PROMISE,
    further_predictors,
    role_names,
    role_word,
    shape_promises,
    strata_name,
    sum_of,
    target_name,
)
from glasskern.describing.timing import Timing, holiday_feature, timing_of
from glasskern.functions.gaussian.density import Limits
from glasskern.metrics.metrics import quantile_levels
from glasskern.model.heads import MeanHead, SortedQuantileHead, VarianceHead
from glasskern.model.heads.base import CENTRE
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.regression import has_hurdle, is_huber
from glasskern.model.record import DensityRecord, PredictionRecord, Record, TableDensityRecord
from glasskern.runtime.words import counted

_MOST_NAMED = 4


class Description(NamedTuple):
    """`lead` has the sentences that open a page, and `promises` what holds by the model's form."""

    title: str
    lead: list[str]
    promises: list[str]


def describe(record: Record) -> Description:
    title, lead, promises = _BY_KIND.get(record.kind, _sum_of_terms)(record)
    if model := record.as_prediction():
        promises += _time_promises(model)
    return Description(title, lead, [*promises, _input_promise(record)])


def drivers(record: Record) -> Effects | None:
    """The terms that move the prediction: those of a sum, a hurdle's size or a learned centre."""
    if not (model := record.as_prediction()):
        return None
    if model.head.explained:
        return Effects.of(model)
    if has_hurdle(model):
        return Effects.of(model.part())
    has_centre = isinstance(model.head, LevelsHead | VarianceHead) and model.predictor(CENTRE).terms
    return Effects.of(model, CENTRE) if has_centre else None


def family_lines(record: Record, is_chosen: bool) -> list[str]:
    """What the command says of a regression's family, which the fit may have chosen itself."""
    model = record.as_prediction()
    if not (model and isinstance(head := model.head, MeanHead)):
        return []
    named = f"Family: {head.family}{', chosen' * is_chosen}"
    is_varying = "dispersion" in head.readable
    if is_huber(model):
        lines = [f"{named}, so predictions are a centre that outliers do not move, not the mean"]
    elif head.link == "identity":
        lines = [f"{named}, so effects are in the target's units"] * is_chosen
    else:
        lines = [f"{named}, so effects are on the {head.link} scale"]
    if has_hurdle(model):
        lines.append("Hurdle: one sum of terms for the log-odds of a 0, and one for the size")
    if (is_varying or head.link != "identity") and not record.is_combined:
        typical = "varies, about " * is_varying
        lines.append(f"Dispersion: {typical}{record.choices['dispersion']:.4g}")
    return lines


def interval_name(record: PredictionRecord) -> str:
    """The stated coverage of the widest prediction interval, as in "90%"."""
    levels = quantile_levels(record)
    return wording.level_name(levels[-1] - levels[0])


def interval_in_deviations(record: PredictionRecord) -> list[float]:
    """Its two ends for a variance model, in standard deviations from the mean."""
    head, levels = cast(VarianceHead, record.head), quantile_levels(record)
    return [float(head.quantile(np.zeros(1), np.ones(1), levels[k])[0]) for k in (0, -1)]


def calibration_rows(record: Record) -> Any:
    """How many the last calibration had; None without one."""
    changes = [each for each in record.history if each.action == "calibrate"]
    return changes[-1].details.get("rows") if changes else None


def middle_name(record: PredictionRecord) -> str:
    """That of the level 0.5. A calibration's median need not be the mean."""
    is_mean = isinstance(record.head, VarianceHead) and not calibration_rows(record)
    return "mean" if is_mean else "median"


def density_heading(record: DensityRecord) -> str:
    """What comes before the names of its columns."""
    return "Density of" if record.total is None else "Rate of events over"


def _sum_of_terms(record: PredictionRecord) -> Description:
    read, baselines = sum_of(record), record.strata
    keys = (term.key for term in record.predictors[0].terms if term is not baselines)
    joint = " and ".join(f"{word}s" for word in wording.interactions(keys))
    also = f", and for some {joint} of columns" if joint else ""
    lead = [f"The model is a sum of one effect for each column{also}."]
    whole = "The terms are the whole model: the reasons for a prediction add up to its score."
    further, target = further_predictors(record), target_name(record)
    if has_hurdle(record):
        lead = [
            f"The model has one sum of effects for the chance that {target} is 0, and one for its "
            "size if it is not."
        ]
        if exposure := role_names(record).get("exposure"):
            lead.append(f"The prediction need not be proportional to {exposure}.")
        whole = f"The prediction is the chance that {target} is not 0, times its expected size."
    if record.is_combined:
        lead.append("It is the product of a frequency, a severity and a loading.")
    if strata := strata_name(record):
        lead.append(f"Each level of {strata} is a stratum, with a baseline hazard of its own.")
    if groups := [wording.title(each.name) for each in record.schema.columns if each.is_group]:
        lead.append(f"The levels of {wording.joined(groups)} are groups, with random effects.")
    if is_huber(record):
        lead.append("It gives a centre that outliers do not move, which need not be the mean.")
    if "dispersion" in further:
        lead.append("A further sum says how widely the outcomes scatter.")
    lead.append(f"All {'the effects' if lead[1:] or further else 'of them'} are on this page.")
    return Description(read.title, lead, [whole, *read.promises, *shape_promises(record, read)])


def _competing(record: PredictionRecord) -> Description:
    reads = [sum_of(record, cause) for cause in record.part_names]
    event = wording.printable(cast(HazardHead, record.head).target.event)
    lead = [
        f"Each of the {counted(len(reads), 'cause')} has a hazard of its own, which is a sum of "
        "effects. Together they give each cause's incidence: the chance that it comes first, and "
        "by a given time."
    ]
    hazards = replace(reads[0], outcome="each cause's hazard", summed="each cause's log hazard")
    shapes = shape_promises(record, hazards)
    promises = [
        "The causes' incidences and the survival add up to 1, at every time. No incidence falls.",
        SURVIVAL_PROMISE,
        *(each for read in reads for each in read.promises),
        *shapes,
        *["A shape holds for the hazards, and need not hold for an incidence."] * bool(shapes),
    ]
    return Description(f"The time until each cause in “{event}”", lead, promises)


def _nonnegative(record: PredictionRecord) -> Description:
    lead = (
        "The prediction is a sum of squares, so it is never negative: not at the training "
        "rows, not between them, and not far from them."
    )
    title = f"The expected value of {target_name(record)}"
    return Description(title, [lead], ["The prediction is never negative."])


def _quantiles(record: PredictionRecord) -> Description:
    head, kept = cast(LevelsHead, record.head), ""
    promises = ["A higher quantile is never below a lower one."]
    for word, end in (("below", head.bounds.low), ("above", head.bounds.high)):
        if end is not None:
            promises.append(f"No quantile is {word} {wording.number(end, 10)}.")
    if isinstance(head, SortedQuantileHead):
        kept = ", and each keeps the shapes that were asked for"
        promises.append("Every quantile keeps the shapes that are listed under Settings.")
        if any(column.ordered for column in record.schema.columns):
            promises[-1] += " Levels that training pooled or never saw stand apart."
    names = [wording.level_name(level) for level in head.fitted_levels]
    lead = [
        "For each row the model gives the median: about half of the outcomes should fall below it."
    ]
    if len(names) > 1:
        lead = [
            f"For each row the model gives {len(names)} quantiles: values that the outcome "
            "should stay below a stated share of the time.",
            f"About {interval_name(record)} of outcomes should fall between the {names[0]} and the "
            f"{names[-1]} quantile.",
            f"The quantiles never cross, at any input{kept}.",
        ]
    return Description(f"The likely range of {target_name(record)}", lead, promises)


def _variance(record: PredictionRecord) -> Description:
    (low, high), share = interval_in_deviations(record), interval_name(record)
    gives = (
        "For each row the model gives a mean and a standard deviation, which is always "
        "positive and finite."
    )
    covers = (
        f"By its calibration, about {share} of outcomes should fall between {low:+.2f} and "
        f"{high:+.2f} standard deviations from the mean."
        if calibration_rows(record)
        else f"If outcomes follow a bell curve, about {share} should fall within {high:.2f} "
        "standard deviations of the mean."
    )
    promises = ["The standard deviation is always positive and finite."]
    return Description(f"The likely range of {target_name(record)}", [gives, covers], promises)


def _density(record: DensityRecord) -> Description:
    lead = [
        "The model says which values are common and which are rare.",
        f"The density is never negative, and its probabilities {_add_up(record.density.bounds)}.",
        *_conditioning(record),
    ]
    promises = ["The density is never negative.", "Its probabilities add up to 1."]
    return Description(_density_title(record), lead, promises)


def _intensity(record: DensityRecord) -> Description:
    lead = [
        "The model says how often events occur at each point of a window.",
        "The rate is never negative, and over the whole window it adds up to "
        f"{wording.number(cast(float, record.total), 6)} expected events.",
    ]
    promises = ["The rate is never negative.", "No event is expected outside the window."]
    return Description(_density_title(record), lead, promises)


def _table_density(record: TableDensityRecord) -> Description:
    title = f"The density of a table of {counted(len(record.schema.columns), 'column')}"
    lead = "The model says which rows are common and which are rare, and draws new ones."
    promises = ["The density is never negative.", f"Its probabilities {_add_up(record.bounds)}."]
    return Description(title, [lead, *_conditioning(record)], promises)


def _density_title(record: DensityRecord) -> str:
    names = list(map(wording.title, record.schema.names))
    subject = wording.joined(names) if len(names) <= _MOST_NAMED else f"{len(names)} columns"
    return f"The {density_heading(record).lower()} {subject}"


def _add_up(bounds: Limits) -> str:
    return "add up to 1" + " within the bounds" * any(ends != (None, None) for ends in bounds)


def _conditioning(record: Record) -> list[str]:
    """A conditional density keeps no summary of its training columns."""
    is_conditional = not any(record.summaries)
    return ["This density is conditional on the values of other columns."] if is_conditional else []


def _time_promises(record: PredictionRecord) -> list[str]:
    """What the model takes for granted about its cycles and about the future."""
    timings = {wording.title(c.name): timing_of(record, j) for j, c in enumerate(record.features)}
    time = None if record.time is None else wording.title(record.schema.names[record.time])
    said = []
    for name, timing in timings.items():
        if timing.has_states and timing.is_trend:
            if name == time:  # Its promise speaks for the disturbances and the past seasons too.
                said.append(_state_promise(name, timing))
        elif timing.is_trend:
            said.append(
                f"Past {timing.label(timing.last)}, the last date in training, the trend of {name} "
                "carries on in a straight line. Its slope is a mean of the past ones, in which "
                "recent years count most and, unless it has a shape, an unsteady one is damped. "
                "That is an assumption: the model foresees no turn, and takes every other effect "
                "to stay as it was. Before the first date, the trend stays at its first value."
            )
        elif timing.cycle:
            clock = f", by {timing.note}" if timing.note else ""
            said.append(f"The effect of {name} comes round again every {timing.cycle}{clock}.")
        elif timing.period:
            said.append(f"The effect of {name} wraps around: its cycle ends where it starts.")
    if holidays := holiday_feature(record):
        said.append(f"The model knows the holidays from {holidays.years}, and no others.")
    return said


def _state_promise(name: str, timing: Timing) -> str:
    return (
        f"Past {timing.label(timing.last)}, the last date in training, the trend of {name} carries "
        "on from its latest level, at its latest slope, of which a passing part fades. Cycles "
        "repeat as they last were, and disturbances die away. The model foresees no break or "
        "turn, but its intervals widen by as much as the series has wandered before."
    )


def _input_promise(record: Record) -> str:
    if isinstance(record, TableDensityRecord):
        return "A missing value has a probability of its own, so samples can have missing values."
    said = "A row with a missing value is refused, never filled in."
    if record.takes_missing:
        said = "A missing value or a level that training never saw still gets a prediction."
    if (model := record.as_prediction()) and model.roles:
        needed = " and the ".join(role_word(model, role) for role in model.roles)
        said += f" Only the {needed} must be given."
    return said


# Any other kind is a sum of terms.
_BY_KIND: dict[str, Callable[[Any], Description]] = {
    "competing": _competing,
    "square": _nonnegative,
    "quantiles": _quantiles,
    "sorted quantiles": _quantiles,
    "variance": _variance,
    "density": _density,
    "intensity": _intensity,
    "table density": _table_density,
}
