"""Redraw the pictures of the worked uses from their own code: python docs/pictures/draw_uses.py"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import glasskern as gk

HERE = Path(__file__).resolve().parent
# For each page, its first examples in order: the picture, and how it is drawn from their names.
# None stands for an example without a picture.
PICTURES = {
    "uses.md": {
        "credit": lambda names: gk.plot(names["model"], "Income"),
        "claims": lambda names: gk.plot(names["model"]),
    },
    "intervals.md": {None: None, "growth_chart": lambda names: names["figure"]},
    "forecasts.md": {"demand": lambda names: gk.plot(names["model"])},
    "survival.md": {"hazard_ratios": lambda names: gk.plot(names["model"])},
}

with TemporaryDirectory() as folder, chdir(folder):
    for page, pictures in PICTURES.items():
        text, names = (HERE.parent / page).read_text("utf-8"), {}
        examples = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
        for example, (name, draw) in zip(examples, pictures.items(), strict=False):
            exec(example, names)
            if draw:
                draw(names).savefig(HERE / f"{name}.png", dpi=90)
