"""Ranked reasons in SQL, by the rule of `model.reading.reasons.Reasons`.

Each reason takes two stages: the pushes that are left and their largest, and then the first column
that ties with it. So the text grows with columns × reasons, not with columns².
"""

from collections.abc import Sequence

from glasskern.export.sql.dialects import Dialect
from glasskern.export.sql.expressions import as_double, exact, greatest, match, quoted
from glasskern.export.sql.stages import Fragment, Stages
from glasskern.model.reading.reasons import TIE, Reasons

# Engines limit how deep subqueries nest: MySQL to 63 levels.
MOST_REASONS = 20


def ranked(
    reasons: Reasons, pushes: Sequence[Fragment], top: int, stages: Stages, dialect: Dialect
) -> list[Fragment]:
    """The name and the push of the first reason, then of the second, and so on."""
    zero, floor = exact(0), exact(2 * reasons.tolerance)
    places = [str(j) for j in range(len(pushes))]
    names = [quoted(name, "'") for name in reasons.names]
    left = [
        Fragment.of(f"CASE WHEN {push.text} > {floor} THEN {push.text} ELSE {zero} END", push)
        for push in (stages.named(each.text, each) for each in pushes)
    ]
    found = []
    for _ in range(min(top, len(pushes))):
        largest = greatest([each.text for each in left], dialect)
        least = stages.named(f"{largest} * {exact(1 - TIE)} - {exact(reasons.tolerance)}", *left)
        left = [stages.named(each.text, each) for each in left]
        texts = [each.text for each in left]
        ties = " ".join(f"WHEN {each} >= {least.text} THEN {j}" for j, each in enumerate(texts))
        first = stages.named(f"CASE WHEN {least.text} <= 0 THEN NULL {ties} END", least, *left)
        found.append(Fragment.of(match(first.text, places, names), first))
        found.append(stages.named(match(first.text, places, texts), first, *left))
        left = [
            Fragment.of(f"CASE {first.text} WHEN {j} THEN {zero} ELSE {each.text} END", first, each)
            for j, each in enumerate(left)
        ]
    nothing = [Fragment("CAST(NULL AS TEXT)"), Fragment(as_double("NULL"))]
    return found + nothing * (top - len(found) // 2)
