"""What a model promises by its form, in plain words."""

from glasskern.core.spread import QuantileRecord, VarianceRecord
from glasskern.model.record import AdditiveRecord, DensityRecord, Record
from glasskern.presentation import report_facts, wording

_SHAPES = {
    "increasing": "never falls",
    "decreasing": "never rises",
    "convex": "only bends upward",
    "concave": "only bends downward",
}


def promises(record: Record, *, takes_gaps: bool) -> list[str]:
    inputs = (
        "A missing value or a level that training never saw still gets a prediction."
        if takes_gaps
        else "A row with a missing value is refused, never filled in."
    )
    if isinstance(record, AdditiveRecord) and (needed := report_facts.roles(record)):
        inputs += f" Only the {' and the '.join(needed)} must be given."
    return [*_of_form(record), inputs]


def _of_form(record: Record) -> list[str]:
    match record:
        case AdditiveRecord():
            return _of_sum(record)
        case DensityRecord(total=None):
            return ["The density is never negative.", "Its probabilities add up to 1."]
        case DensityRecord():
            return ["The rate is never negative.", "No event is expected outside the window."]
        case VarianceRecord():
            return ["The standard deviation is always positive and finite."]
        case QuantileRecord():
            shapes = ["Every quantile keeps the shapes that are listed under Settings."]
            return [
                "A higher quantile is never below a lower one.",
                *shapes * bool(record.monotone),
            ]
    return ["The prediction is never negative."]


def _of_sum(record: AdditiveRecord) -> list[str]:
    said = ["The terms are the whole model: the reasons for a prediction add up to its score."]
    if record.classes:
        said.append("The probabilities lie between 0 and 1, and add up to 1 over the classes.")
    elif record.link == "log":
        said.append("The prediction is never negative.")
    names, score = record.schema.names, record.scores[0]
    if record.exposure is not None:
        said.append(
            f"Twice the {wording.title(names[record.exposure])} gives twice the prediction."
        )
    for term, profile in zip(score.function.terms, score.profiles, strict=True):
        if profile.shape and len(term.columns) == 1:
            said.append(
                f"As {wording.title(names[term.columns[0]])} rises and the rest stays the same, "
                f"the score {' and '.join(_SHAPES[shape] for shape in profile.shape)}. "
                "Missing values and special codes stand apart."
            )
    return said
