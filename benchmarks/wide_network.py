"""The memory of a SATURNN with a million neurons on 100,000 rows.

python benchmarks/wide_network.py
"""

from measuring import best_time, large_table, peak_gigabytes

import glasskern as gk

X, y = large_table(100_000)
seconds, model = best_time(lambda: gk.SaturnnClassifier(width=1_000_000).fit(X, y), 1)
print(f"{seconds:.0f} s, peak {peak_gigabytes():.2f} GB, {model.certificate_}")
