"""Models of eight terms, against the full model and one of its eight most important terms.

python benchmarks/few_terms.py

Each figure is a ratio of test losses. In the plain choice, too, an interaction needs its columns.
"""

import warnings

from real_tables import ADDITIVE, FURTHER, geometric_mean
from threadpoolctl import threadpool_limits

import glasskern as gk

MOST = 8


def most_important(model):
    """The columns and the interactions."""
    terms = {" & ".join(names): names for names in model.interactions_}
    chosen = set()
    for name in model.summary().index:
        own = terms.get(name, (name,))
        if len(more := chosen | {own} | {(column,) for column in own}) <= MOST:
            chosen = more
    return sorted(t[0] for t in chosen if len(t) == 1), sorted(t for t in chosen if len(t) > 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    ratios = []
    for table in (*ADDITIVE, *FURTHER):
        X, y, X_test, y_test = table.split()
        kind = gk.AdditiveClassifier if table.is_classification else gk.AdditiveRegressor
        full = kind(n_jobs=1).fit(X, y)
        if (count := len(full.summary())) <= MOST:
            continue
        columns, pairs = most_important(full)
        few = kind(max_terms=MOST, n_jobs=1).fit(X, y)
        top = kind(interactions=pairs, n_jobs=1).fit(X[columns], y)
        losses = [table.loss(model, X_test, y_test) for model in (few, top, full)]
        ratios.append([loss / losses[-1] for loss in losses[:2]])
        print(
            f"{table.name}, of {count}: chosen {ratios[-1][0]:.3f}, top {ratios[-1][1]:.3f}",
            flush=True,
        )
    chosen, top = map(geometric_mean, zip(*ratios, strict=True))
    print(f"{len(ratios)} tables of more than {MOST} terms: chosen {chosen:.3f}, top {top:.3f}")
