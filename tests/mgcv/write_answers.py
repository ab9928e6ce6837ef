"""Ask R's mgcv about the simulated tables, and store its answers for the tests.

micromamba create -p build/R -c conda-forge r-base r-mgcv r-jsonlite
PYTHONPATH=tests micromamba run -p build/R "$(which python)" -m mgcv.write_answers
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from mgcv.comparison import ANSWERS, MODELS
from mgcv.simulated import TIMES, simulate


def ask_mgcv(seed=0, names=tuple(MODELS)):
    tables = {name: simulate(name, seed) for name in names}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "asked.json").write_text(json.dumps({"models": names, "times": TIMES}))
        for name, (X, y, new) in tables.items():
            X.join(y).to_csv(folder / f"{name}-rows.csv", index=False)
            new.to_csv(folder / f"{name}-new.csv", index=False)
        subprocess.run(["Rscript", Path(__file__).with_name("answers.R"), folder], check=True)
        answers = json.loads((folder / "answers.json").read_text())
    for name, answer in answers["models"].items():
        answer["checksum"] = tables[name].checksum
    return answers


if __name__ == "__main__":
    text = json.dumps(ask_mgcv(), indent=1)
    arrays_on_one_line = re.sub(r"\[[^\"{}]*\]", lambda found: "".join(found[0].split()), text)
    ANSWERS.write_text(arrays_on_one_line + "\n")
