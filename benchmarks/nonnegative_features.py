"""NonNegativeRegressor's two kinds of features, on the numeric columns of real tables.

python benchmarks/nonnegative_features.py
"""

from real_tables import ADDITIVE, FURTHER, geometric_mean

import glasskern as gk

ratios = []
for table in ADDITIVE + FURTHER:
    if not table.is_classification:
        X, y, X_test, y_test = table.split()
        X, X_test = X.select_dtypes("number"), X_test.select_dtypes("number")
        learned, gaussian = (
            table.loss(gk.NonNegativeRegressor(features=features).fit(X, y), X_test, y_test)
            for features in ("learned", "gaussian")
        )
        ratios.append(learned / gaussian)
        print(f"{table.name}: the learned features' test RMSE is {ratios[-1]:.3f} of the kernel's")
print(f"geometric mean {geometric_mean(ratios):.3f}")
