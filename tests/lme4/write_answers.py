"""Ask R's lme4 about the tables, and store its answers for the tests.

micromamba create -p build/R -c conda-forge r-base r-lme4 r-jsonlite
PYTHONPATH=tests micromamba run -p build/R "$(which python)" -m lme4.write_answers
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from lme4.tables import ANSWERS, CASES


def ask_lme4():
    with tempfile.TemporaryDirectory() as temporary:
        folder, asked = Path(temporary), {}
        for name, case in CASES.items():
            X, y = case.rows()
            X.join(y).to_csv(folder / f"{name}.csv", index=False)
            asked[name] = {"formula": f"{case.target} ~ {case.formula}", "binary": case.is_binary}
        (folder / "asked.json").write_text(json.dumps(asked))
        subprocess.run(["Rscript", Path(__file__).with_name("answers.R"), folder], check=True)
        return json.loads((folder / "answers.json").read_text())


if __name__ == "__main__":
    text = json.dumps(ask_lme4(), indent=1)
    arrays_on_one_line = re.sub(r"\[[^\"{}]*\]", lambda found: "".join(found[0].split()), text)
    ANSWERS.write_text(arrays_on_one_line + "\n")
