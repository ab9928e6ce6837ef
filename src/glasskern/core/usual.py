"""What a fitted model leads one to expect of new rows."""

from glasskern.model.record import Record, Score
from glasskern.tables.surprises import UsualShares


def usual_shares(record: Record, score: Score, j: int) -> UsualShares:
    """Those of column j, from the training weights in the profile of its term."""
    pairs = zip(score.function.terms, score.profiles, strict=True)
    weights = next((profile.weights for term, profile in pairs if term.columns == (j,)), None)
    if weights is None:  # An offset or an exposure, whose gaps are refused.
        return UsualShares(gaps=1.0, unseen=1.0)
    column, shares = record.schema.columns[j], weights / weights.sum()
    unseen = 0.0
    if column.has_levels:
        # Good and Turing's estimate: new labels are as common as those seen once. Where such
        # labels are pooled, they in turn are as common as those seen twice.
        levels, most_rows = shares[:-2], 2 if column.pooled else 1
        unseen = shares[-2] + levels[levels * record.n_rows < most_rows + 0.5].sum()
    return UsualShares(float(shares[-1]), float(unseen))
