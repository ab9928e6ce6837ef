"""CPU time and peak memory of the density of a table of 30 mixed columns, at two sizes.

python benchmarks/density_scale.py [ROWS]
"""

import sys
import time

import numpy as np
import pandas as pd
from measuring import peak_gigabytes

import glasskern as gk


def mixed_table(n):
    """Five columns each of numbers, amounts, counts, piles, gaps and categories."""
    rng = np.random.default_rng(0)
    factors, columns = rng.normal(size=(n, 3)), {}
    kinds = {
        "number": lambda z: z,
        "amount": lambda z: np.exp(5 + z).round(2),
        "count": lambda z: rng.poisson(np.exp(2 + z / 2)),
        "pile": lambda z: np.maximum(100 * z, 0).round(),
        "gaps": lambda z: np.where(rng.random(n) < 0.2, np.nan, z),
        "category": lambda z: np.array(list("abcde"))[np.digitize(z, [-1, 0, 0.5, 1.5])],
    }
    for k in range(5):
        for kind, make in kinds.items():
            z = factors @ np.random.default_rng(len(columns)).normal(0, 0.5, 3)
            columns[f"{kind} {k}"] = make(z + rng.normal(0, 0.5, n))
    return pd.DataFrame(columns)


if __name__ == "__main__":
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    gk.PSDDensity().fit(mixed_table(200))  # Compiles.
    for n in (most // 10, most):
        table, start = mixed_table(n), time.process_time()
        gk.PSDDensity().fit(table)
        peak = peak_gigabytes()
        print(f"{n:,} rows: {time.process_time() - start:.1f} s, peak {peak:.2f} GB", flush=True)
