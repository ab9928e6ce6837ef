"""Ask R about the cohorts, and store its answers for the tests.

micromamba create -p build/R -c conda-forge r-riskregression r-survival r-cmprsk r-jsonlite
PYTHONPATH=tests micromamba run -p build/R "$(which python)" -m risk_regression.write_answers
"""

import json
import subprocess
import tempfile
from pathlib import Path

from risk_regression.cohorts import ANSWERS, THRESHOLDS, TIMES, cohort

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asked = {"times": TIMES, "thresholds": THRESHOLDS, "answers": str(ANSWERS)}
        Path(folder, "asked.json").write_text(json.dumps(asked))
        for name in TIMES:
            cohort(name).to_csv(Path(folder, f"{name}.csv"), index=False)
        subprocess.run(["Rscript", Path(__file__).with_name("answers.R"), folder], check=True)
