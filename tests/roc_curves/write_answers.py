"""Ask R's pROC and glm, and the dcurves package, about the table; and store their answers.

micromamba create -p build/R -c conda-forge r-base r-proc r-sandwich r-jsonlite
pip install dcurves
PYTHONPATH=tests micromamba run -p build/R "$(which python)" -m roc_curves.write_answers
"""

import json
import subprocess
import tempfile
from pathlib import Path

from dcurves import dca
from roc_curves.table import ANSWERS, THRESHOLDS, risks

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        risks().to_csv(Path(folder, "rows.csv"), index=False)
        subprocess.run(["Rscript", Path(__file__).with_name("answers.R"), folder], check=True)
        found = json.loads(Path(folder, "answers.json").read_text())
    curves = dca(risks(), "y", ["ours", "theirs"], THRESHOLDS).groupby("model")["net_benefit"]
    found["net benefit"] = {name: own.tolist() for name, own in curves}
    ANSWERS.write_text(json.dumps(found, indent=1) + "\n")
