"""Ask R and dcurves about the cohorts, and store their answers for the tests.

micromamba create -p build/R -c conda-forge r-riskregression r-survival r-cmprsk r-jsonlite
pip install dcurves
PYTHONPATH=tests micromamba run -p build/R "$(which python)" -m risk_regression.write_answers
"""

import json
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

import dcurves
from risk_regression.cohorts import ANSWERS, THRESHOLDS, TIMES, cohort

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asked = {"times": TIMES, "thresholds": THRESHOLDS, "answers": str(ANSWERS)}
        Path(folder, "asked.json").write_text(json.dumps(asked))
        for name in TIMES:
            cohort(name).to_csv(Path(folder, f"{name}.csv"), index=False)
        subprocess.run(["Rscript", Path(__file__).with_name("answers.R"), folder], check=True)
    answers = json.loads(ANSWERS.read_text())
    curves = dcurves.dca(
        cohort("gbsg"),
        outcome="cause",
        modelnames=["risk"],
        thresholds=THRESHOLDS,
        time=TIMES["gbsg"][0],
        time_to_outcome_col="time",
    )
    answers["versions"]["dcurves"] = version("dcurves")
    answers["cohorts"]["gbsg"]["dcurves"] = curves.query("model == 'risk'")["net_benefit"].tolist()
    ANSWERS.write_text(json.dumps(answers, indent=1) + "\n")
