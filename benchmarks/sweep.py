"""What must hold anywhere: each kind of model, crossed with what real tables hold.

python benchmarks/sweep.py [--seeds N] [--models NAME...] [--hazards NAME...]

The tables are simulated, so the truth is known. Each cell is fitted with a true signal and with
none, and its figures are means over the seeds. The status is 1 if any cell fails.

- error: the distance from the truth on new rows, over that of the better of a constant and a GLM.
- noise: the same where no column bears on the target, over that of the worse of the two.
- freedom: the degrees of freedom that those columns of noise get, over those of a GLM.
- total: the fitted total over the actual one. At new levels, it is over the true one.
- coverage: the share of the true means, or of new outcomes, in their 90% intervals.
"""

import argparse
import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from sweep_models import FAMILIES
from sweep_structures import STRUCTURES
from sweep_tables import HAZARDS, draw_case

MODELS = FAMILIES | STRUCTURES
LIMITS = {
    "error": (0, 1.25),
    "noise": (0, 1.25),
    "freedom": (0, 1.25),
    "total": (0.95, 1.05),
    "coverage": (0.82, 1),
}


def figures(name: str, hazard: str, has_signal: bool, seed: int) -> dict[str, float]:
    kind = MODELS[name]
    case = draw_case(kind, hazard, has_signal, seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The target", UserWarning)  # Wild rows are named.
        warnings.filterwarnings("ignore", "Column 'unit' has unseen labels", UserWarning)
        model = kind.fit(case)
        return {
            "ours": kind.error(case, kind.predict(model, case.new_X)),
            "constant": kind.error(case, kind.peer(case, with_columns=False)),
            "GLM": kind.error(case, kind.peer(case, with_columns=True)),
            "freedom": freedom(model, case.plain_columns),
            "total": kind.total(case, model),
            "coverage": kind.coverage(case, model),
        }


def freedom(model, columns) -> float:
    """Of these columns in one sum of terms, over a GLM's. One is a category of four levels."""
    if not hasattr(model, "summary"):
        return np.nan
    first_cause = {"predictor": model.causes_[0]} if hasattr(model, "causes_") else {}
    freedoms = model.summary(**first_cause)["degrees_of_freedom"]
    is_noise = [any(name in columns for name in term.split(" & ")) for term in freedoms.index]
    is_softmax = len(getattr(model, "classes_", ())) > 2 and not hasattr(model, "order_")
    n_sums = len(model.classes_) if is_softmax else 1
    return freedoms[is_noise].sum(min_count=1) / n_sums / (len(columns) + 2)


def cell(name: str, hazard: str, seeds: int) -> dict[str, float]:
    signal, noise = (
        pd.DataFrame([figures(name, hazard, has_signal, seed) for seed in range(seeds)]).mean()
        for has_signal in (True, False)
    )
    # Beyond the data a line is right only by luck, so there it is no peer.
    peers = ["constant"] if hazard == "beyond_the_data" else ["constant", "GLM"]
    return {
        "error": signal["ours"] / signal[peers].min(),
        "noise": noise["ours"] / max(noise["constant"], noise["GLM"]),
        "freedom": noise["freedom"],
        "total": max(signal["total"], noise["total"], key=lambda total: abs(total - 1)),
        "coverage": min(signal["coverage"], noise["coverage"]),
    }


def faults(found: dict[str, float]) -> list[str]:
    """A figure that a kind of model does not have is NaN, and passes. Every model has an error."""
    assert np.isfinite([found["error"], found["noise"]]).all()
    return [key for key, (low, high) in LIMITS.items() if found[key] < low or found[key] > high]


def cells(models=MODELS, hazards=HAZARDS) -> list[tuple[str, str]]:
    return [(m, h) for m, h in product(models, hazards) if h not in MODELS[m].cannot_meet]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--hazards", nargs="+", choices=HAZARDS, default=HAZARDS)
    arguments = parser.parse_args()
    chosen, n_failed = cells(arguments.models, arguments.hazards), 0
    print(" " * 38, *(f"{key:>8}" for key in LIMITS))
    for name, hazard in chosen:
        found = cell(name, hazard, arguments.seeds)
        failed = faults(found)
        n_failed += bool(failed)
        shown = (f"{value:8.2f}" for value in found.values())
        print(f"{name:19}{hazard:19}", *shown, *(f"FAILS {key}" for key in failed), flush=True)
    print(f"{len(chosen) - n_failed} of {len(chosen)} cells pass.")
    sys.exit(bool(n_failed))
