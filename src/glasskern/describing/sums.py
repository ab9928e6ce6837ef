"""A model whose terms are the whole of it: what their sum means, for each kind of head."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from glasskern.describing import wording
from glasskern.describing.effect_scales import EffectScale, Reading
from glasskern.families import family_named
from glasskern.model.hazards import Steps
from glasskern.model.heads.classes import OrdinalHead, SequentialHead
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.heads.mean import HurdleHead
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.regression import is_binomial, is_huber, mean_head, outcome_of
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.terms import Key
from glasskern.runtime.values import Floats

MOST_CLASSES = 8
"""So many classes get a line in a picture."""

SURVIVAL_PROMISE = "Survival starts at 1, never rises, and never falls below 0."
_ADD_UP = "The probabilities lie between 0 and 1, and add up to 1 over the classes."
_SHAPES = {
    "increasing": "never falls",
    "decreasing": "never rises",
    "linear": "follows a straight line",
    "convex": "only bends upward",
    "concave": "only bends downward",
}


@dataclass(frozen=True)
class Sum:
    """`unit` is what an effect is added to, and `meaning` explains that in sentences.

    `outcome` is what rises with the sum, and `summed` what bends as a term does. The report starts
    with the first of `scales`. `ratios` is the caption of a plot that shows exp(effect).
    Where a model has several sums, each has a `heading`.
    """

    title: str
    unit: str
    meaning: list[str]
    promises: list[str]
    scales: dict[Reading, EffectScale]
    outcome: str = ""
    summed: str = ""
    start: str = ""
    ratios: str = ""
    shapes_hold: str = ""
    heading: str = ""


def sum_of(record: PredictionRecord, predictor: str = "mean") -> Sum:
    """What the terms of `record.part(predictor)` add up to."""
    if record.causes:
        return _cause(record.part(predictor), target_name(record), predictor)
    read = _BY_KIND[record.kind] if predictor == "mean" else _FURTHER[predictor]
    return read(record, target_name(record))


def further_predictors(record: Record) -> list[str]:
    """The names of a regression's sums of terms, beside that of its mean or its size."""
    model = record.as_prediction()
    names = model.part_names if model and not model.causes else []
    return [name for name in _FURTHER if name in names]


def sum_names(record: PredictionRecord) -> list[str]:
    """Of all its sums of terms, in the order in which they are shown."""
    return record.part_names if record.causes else ["mean", *further_predictors(record)]


def target_name(record: Record) -> str:
    return wording.printable(record.target or "y")


def role_names(record: PredictionRecord) -> dict[str, str]:
    """The names of the offset and the exposure, where the model has them."""
    return {role: wording.title(record.schema.names[j]) for role, j in record.roles.items()}


def role_word(record: PredictionRecord, role: str) -> str:
    return "number of trials" if role == "exposure" and is_binomial(record) else role


def rate_name(record: PredictionRecord) -> str:
    exposure = role_names(record).get("exposure")
    if exposure is None:
        return target_name(record)
    return (
        f"{target_name(record)} {'as a share' if is_binomial(record) else 'per unit'} of {exposure}"
    )


def time_name(record: PredictionRecord, time: float) -> str:
    """A survival model's time, as it stands in a sentence."""
    is_span = cast(HazardHead, record.head).target.is_span
    return ("" if is_span else "time ") + wording.elapsed(time, is_span)


def strata_name(record: PredictionRecord) -> str | None:
    """The column whose levels have baselines of their own, in a record of one hazard."""
    pair = record.strata
    return wording.title(record.schema.names[pair.features[0]]) if pair else None


def shown_outputs(model: Effects) -> list[int]:
    """The places of the predictors that get a line: of many, those with the largest effects."""
    sizes = np.sum([importances(model, key) ** 2 for key in model.keys], axis=0)
    return sorted(np.argsort(-sizes, kind="stable")[:MOST_CLASSES].tolist())


def most_moved(model: Effects, key: Key, most: int) -> list[int]:
    """The places of the predictors in which a term is most important, in their own order."""
    return sorted(np.argsort(-importances(model, key), kind="stable")[:most].tolist())


def importances(model: Effects, key: Key) -> Floats:
    """The term's importance in each predictor."""
    return np.array([model.profile(key, k).importance for k in range(len(model.predictors))])


def sum_in_words(record: PredictionRecord, predictor: str = "mean") -> list[str]:
    roles, read = role_names(record), sum_of(record, predictor)
    first = record.part(predictor).predictors[0]
    start = read.start or f"The model starts from {wording.number(first.intercept, 4)} and adds"
    offset = f"the offset {roles['offset']} as it is, and " if first.offset is not None else ""
    columns = "each other column" if roles else "each column"
    joint = wording.interactions(first.keys)
    also = f" and for each {' and '.join(joint)} below" if joint else ""
    return [f"{start} {offset}one effect for {columns}{also}.", *read.meaning]


def shape_promises(record: PredictionRecord, read: Sum) -> list[str]:
    model, said = Effects.of(record.part(record.part_names[0])), []
    for key in model.keys:
        if len(key) > 1 or not (shape := model.profile(key).shape):
            continue
        # A link keeps a direction, but not a bend or a straight line.
        subject = read.outcome if set(shape) <= {"increasing", "decreasing"} else read.summed
        course = " and ".join(_SHAPES[each] for each in shape)
        column, apart = record.features[key[0]], "special codes"
        if column.ordered:
            apart = f"levels that training {'pooled or ' if column.pooled else ''}never saw"
        said.append(
            f"As {wording.title(column.name)} rises and the rest stays the same, {subject} "
            f"{course}{read.shapes_hold}. Missing values and {apart} stand apart."
        )
    return said


def _mean(record: PredictionRecord, target: str) -> Sum:
    rate, link = rate_name(record), mean_head(record).link
    if link == "logit":
        return _share(record, target)
    word = "typical" if is_huber(record) else "expected"
    title, name = f"The {word} value of {target}", wording.one_line(rate, 28)
    outcome = f"the {word} {rate}"
    expected = _as_outcome(record, EffectScale(f"{word.capitalize()} {name}", link), outcome)
    meaning, promises = _family(record), []
    if exposure := role_names(record).get("exposure"):
        meaning.append(f"A row's prediction is that rate times its {exposure}.")
        promises.append(f"Twice the {exposure} gives twice the prediction.")
    scales: dict[Reading, EffectScale]
    if link != "log":
        meaning.insert(0, f"The sum is its prediction of {rate}.")
        scales = {"sum": _added(f"Change in {name}", rate), "outcome": expected}
        return Sum(title, rate, meaning, promises, scales, outcome, summed=outcome)
    unit = f"the log of expected {rate}"
    multiply = "so effects multiply: 0.1 more adds about 10%, and 0.69 more doubles it."
    meaning.insert(0, f"The sum is {unit}, {multiply}")
    promises.insert(0, "The prediction is never negative.")
    ratio, logs = _as_ratio("Ratio", outcome), _added("Log of the ratio", unit)
    scales = {"ratio": ratio, "outcome": expected, "sum": logs}
    return Sum(title, unit, meaning, promises, scales, outcome, summed=unit)


def _family(record: PredictionRecord) -> list[str]:
    family = family_named(mean_head(record).family)
    if is_huber(record):
        return [
            "The family is Huber's, whose centre outliers do not move. That is not the mean, so "
            "where large errors lie on one side, the predictions do not add up to the total."
        ]
    if record.is_combined:
        return [f"It is scored by the deviance of the {family.title} family."]
    return [] if family.is_quadratic else [f"The family is {family.title}."]


def _share(record: PredictionRecord, target: str) -> Sum:
    rate, trials = rate_name(record), role_names(record).get("exposure")
    unit, outcome = f"the log-odds of {rate}", f"the expected {rate}"
    meaning = [
        f"The sum is {unit}.",
        "A sum of zero is a share of one half, and each 0.69 more doubles the odds.",
        *_family(record),
    ]
    promises = [f"The prediction is never below 0, nor above {trials or 1}."]
    if trials:
        meaning.append(f"A row's prediction is that share times its {trials}.")
        promises.append(f"Twice the {trials} gives twice the prediction.")
    scales: dict[Reading, EffectScale] = {
        "ratio": _as_ratio("Odds ratio", f"the odds of {rate}"),
        "outcome": _as_outcome(
            record, EffectScale("Expected share", "logit", is_share=True), outcome
        ),
        "sum": _added("Log-odds", unit),
    }
    return Sum(f"The expected value of {target}", unit, meaning, promises, scales, outcome, unit)


def _size(record: PredictionRecord, target: str) -> Sum:
    """A count's size is not e to its sum, so it cannot be read as an outcome."""
    head = cast(HurdleHead, record.head)
    is_count = head.truncation is not None
    size = f"the {'rate behind' if is_count else 'expected'} {target} where it is not 0"
    unit = f"the log of {size}"
    meaning = [f"The sum is {unit}, so effects multiply: 0.69 more doubles it."]
    scales: dict[Reading, EffectScale] = {"ratio": _as_ratio("Ratio", size)}
    if is_count:
        meaning.append(
            "That rate is the mean of a count before its zeros are cut off. The expected size is "
            "larger, and never under 1."
        )
    elif head.exposure is None:
        scales["outcome"] = _as_outcome(record.part(), EffectScale("Expected size", "log"), size)
    return Sum(
        title=f"The expected value of {target}",
        unit=unit,
        meaning=[*meaning, *_at_exposure(record, "it", head.size_power), *_family(record)],
        promises=["The prediction is never negative."],
        scales=scales | {"sum": _added("Log of the ratio", unit)},
        outcome=f"the expected {target}",
        summed=unit,
        heading=f"The size of {target}, if not 0",
    )


def _zero(record: PredictionRecord, target: str) -> Sum:
    event, power = f"that {target} is 0", cast(HurdleHead, record.head).zero_power
    return Sum(
        title=f"The probability {event}",
        unit=f"the log-odds {event}",
        meaning=[
            f"The sum is the log-odds {event}, so a larger effect lowers the prediction.",
            *_at_exposure(record, "those odds", power),
        ],
        promises=[],
        scales={"ratio": _as_ratio("Odds ratio", f"the odds {event}")},
        ratios=f"Odds ratios {event}",
        heading=f"The chance {event}",
    )


def _at_exposure(record: PredictionRecord, multiplied: str, power: float) -> list[str]:
    if not (exposure := role_names(record).get("exposure")):
        return []
    return [
        f"That holds where {exposure} is 1. Twice the {exposure} multiplies {multiplied} by "
        f"{wording.number(2**power)}, as the fit found."
    ]


def _dispersion(record: PredictionRecord, target: str) -> Sum:
    outcome = outcome_of(record)
    dispersion = f"the dispersion of {target}"
    grows = "the variance" if outcome.variance == "power" else "the variance beyond that of chance"
    meaning = [
        f"The sum is the log of {dispersion}, which says how widely outcomes scatter about their "
        "prediction. It sets the prediction intervals, and no prediction reads it.",
        f"At the same prediction, {grows} rises with it.",
    ]
    if outcome.least_dispersion:
        meaning.append("A dispersion under 1 counts as 1.")
    return Sum(
        title=f"The dispersion of {target}",
        unit=f"the log of {dispersion}",
        meaning=meaning,
        promises=[],
        scales={"ratio": _as_ratio("Dispersion ratio", dispersion)},
        ratios=f"Factors on {dispersion}",
        heading=f"The dispersion of {target}",
    )


def _two_classes(record: PredictionRecord, target: str) -> Sum:
    other, counted_class = map(wording.cell, record.classes)
    event = f"that {target} is {counted_class}"
    unit, outcome = f"the log-odds {event}", f"the probability {event}"
    name = f"Probability of {wording.one_line(counted_class, 20)}"
    return Sum(
        title=f"The probability {event}",
        unit=unit,
        meaning=[
            f"The sum is {unit} rather than {other}.",
            "A sum of zero is an even chance, and each 0.69 more doubles the odds.",
        ],
        promises=[_ADD_UP],
        scales={
            "ratio": _as_ratio("Odds ratio", f"the odds {event}"),
            "outcome": _as_outcome(record, EffectScale(name, "logit", is_share=True), outcome),
            "sum": _added("Log-odds", unit),
        },
        outcome=outcome,
        summed=unit,
    )


def _many_classes(record: PredictionRecord, target: str) -> Sum:
    unit, count = f"the score of each class of {target}", len(record.classes)
    scales: dict[Reading, EffectScale] = {}
    if count <= MOST_CLASSES:  # Probabilities can be drawn only where every class has a line.
        meaning = (
            "Each picture shows the probability of each class, for a row whose other terms are all "
            "at their average. Probabilities have no intervals, and pairs stay as factors."
        )
        scales["outcome"] = EffectScale("Probability", is_share=True, meaning=meaning)
    meaning = (
        "Each class has a factor, and only their ratios count: where one class's factor is "
        "twice another's, its odds against that class are doubled. So a class loses ground "
        "when the others gain, even if its own confidence interval holds 1."
    )
    scales["ratio"] = EffectScale("Factor", "log", meaning=meaning)
    scales["sum"] = _added("Score", unit)
    return Sum(
        title=f"The probability of each class of {target}",
        unit=unit,
        meaning=[
            "Each 0.69 by which one score exceeds another doubles the odds of that class against "
            "the other."
        ],
        promises=[_ADD_UP],
        scales=scales,
        start=f"Each of the {count} classes has a score: its own starting value, plus",
    )


def _ordered_classes(record: PredictionRecord, target: str) -> Sum:
    """The probability shown is that of passing the threshold nearest to the average row."""
    head, higher = cast(OrdinalHead, record.head), f"a higher {target}"
    unit = f"the score: less a threshold, the log-odds of {higher}"
    k = int(np.abs(head.thresholds - record.predictors[0].intercept).argmin())
    below = wording.cell(record.classes[head.seen[k]])
    name = f"Probability above {wording.one_line(below, 20)}"
    passing = EffectScale(name, "logit", -float(head.thresholds[k]), is_share=True)
    return Sum(
        title=f"The probability of each class of {target}",
        unit=unit,
        meaning=[
            "The sum is a score that all the classes share. Less a threshold, it is the log-odds "
            "of a class above that threshold, so each 0.69 more doubles those odds."
        ],
        promises=[_ADD_UP, "A higher score never lowers the probability of being above any class."],
        scales={
            "ratio": _as_ratio("Odds ratio", f"the odds of {higher}"),
            "outcome": _as_outcome(
                record, passing, f"the probability that {target} is above {below}"
            ),
            "sum": _added("Log-odds", unit),
        },
        outcome=f"the probability that {target} is above any given class",
        summed=f"the log-odds of {higher}",
        ratios=f"Odds ratios for {higher}",
    )


def _sequential_classes(record: PredictionRecord, target: str) -> Sum:
    head, higher = cast(SequentialHead, record.head), f"a higher {target}"
    below = wording.cell(record.classes[head.seen[head.middle]])
    return Sum(
        title=f"The probability of each class of {target}",
        unit=f"the log-odds that {target} is above {below}",
        meaning=[
            "There is one such sum at each cut between two classes. At the middle cut, it is the "
            f"log-odds that {target} is above {below}. At any other, it is the log-odds of being "
            "above that cut, among the rows that have passed the cuts between it and the middle."
        ],
        promises=[_ADD_UP],
        scales={
            "ratio": _as_ratio("Odds ratio", f"the odds of {higher} at a cut"),
            "sum": _added("Log-odds", f"the log-odds of {higher} at a cut"),
        },
        outcome=f"the probability that {target} is above any given class",
        summed=f"the log-odds of {higher} at each cut",
        start="The model starts from a baseline for each cut, and adds",
        ratios=f"Odds ratios for {higher}, at each cut",
    )


def _hazard(record: PredictionRecord, target: str, event: str = "") -> Sum:
    head = cast(HazardHead, record.head)
    name = wording.printable(head.target.event)
    event = event or ("the event" if name == "event" else f"the event “{name}”")
    promises = [SURVIVAL_PROMISE]
    if not Steps.of(record.predictors[0]).pairs:
        alike = f" with the same {strata}" if (strata := strata_name(record)) else ""
        promises.append(f"The hazard ratio of any two rows{alike} is the same at every time.")
    return Sum(
        title=f"The time until {event}",
        unit=f"the log hazard at {time_name(record, head.horizon)}",
        meaning=[
            "The sum is the log of the hazard: the rate of the event among rows that have not had "
            "it yet. So effects multiply, and a hazard ratio of 2 doubles that rate.",
            f"Time is counted as in the column “{target}”.",
        ],
        promises=promises,
        scales={
            "ratio": _as_ratio("Hazard ratio", f"the hazard of {event}"),
            "sum": _added("Log hazard ratio", "the log hazard"),
        },
        outcome=f"the hazard of {event}",
        summed=f"the log of the hazard of {event}",
        start="The model starts from a baseline that changes over time, and adds",
        ratios=f"Hazard ratios for {event}",
        shapes_hold=", at every time",
    )


def _cause(part: PredictionRecord, target: str, cause: str) -> Sum:
    event = f"cause “{wording.printable(str(cause))}”"
    read = _hazard(part, target, event)
    meaning = (
        f"The sum is the log of the hazard of {event}: its rate among rows that have had no event "
        "yet. So effects multiply, and a hazard ratio of 2 doubles that rate. It need not raise "
        "the cause's incidence, which also depends on how many rows the other causes take first."
    )
    return replace(
        read,
        unit=read.unit.replace("hazard", f"hazard of {event}", 1),
        meaning=[meaning, *read.meaning[1:]],
        promises=[f"For {event}, t{each[1:]}" for each in read.promises[1:]],
        heading=f"The hazard of {event}",
    )


def _added(name: str, unit: str) -> EffectScale:
    meaning = f"Each picture shows what a value adds to {unit}, against the average row."
    return EffectScale(name, meaning=meaning)


def _as_ratio(name: str, multiplied: str) -> EffectScale:
    meaning = (
        f"Each picture shows the {name.lower()}: the factor by which a value multiplies "
        f"{multiplied}, against the average row. A half is drawn as far from 1 as a double."
    )
    return EffectScale(name, "log", meaning=meaning)


def _as_outcome(record: PredictionRecord, scale: EffectScale, outcome: str) -> EffectScale:
    """The scale, started from the intercept."""
    meaning = (
        f"Each picture shows {outcome}, for a row whose other terms are all at their average. "
        "A confidence interval is that of the one term alone."
    )
    model = Effects.of(record)
    start = scale.start + model.predictors[0].intercept
    scale = replace(scale, start=start, meaning=meaning)
    if scale.link != "identity":
        return scale
    largest = max(map(model.importance, model.keys), default=0)
    # A start may be far larger than the effects, which must still show.
    return replace(scale, digits=max(5, wording.digits_for(start + np.array([0, largest])) - 1))


_FURTHER = {"zero": _zero, "dispersion": _dispersion}
_BY_KIND = {
    "mean": _mean,
    "hurdle": _size,
    "logit": _two_classes,
    "softmax": _many_classes,
    "ordinal": _ordered_classes,
    "sequential": _sequential_classes,
    "hazard": _hazard,
}
