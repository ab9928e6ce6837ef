"""Redraw the guides' pictures from their own code: python docs/pictures/draw_guides.py [NAMES]"""

import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import glasskern as gk

HERE = Path(__file__).resolve().parent
# For each picture: its guide, and how it is drawn from the names that the examples above it define.
PICTURES = {
    "credit": ("predict.md", lambda names: gk.plot(names["model"], "Income")),
    "waterfall": ("reasons.md", lambda names: names["figure"]),
    "claims": ("counts.md", lambda names: gk.plot(names["model"])),
    "total": ("claims.md", lambda names: names["figure"]),
    "growth_chart": ("quantiles.md", lambda names: names["figure"]),
    "wine": ("forecast.md", lambda names: gk.plot(names["model"])),
    "demand": ("forecast.md", lambda names: gk.plot(names["power"])),
    "subjects": (
        "repeated-measures.md",
        lambda names: gk.plot(names["model"], ("Subject", "Days")),
    ),
    "clinical": ("clinical.md", lambda names: names["figure"]),
    "hazard_ratios": ("survival.md", lambda names: gk.plot(names["model"])),
}

with TemporaryDirectory() as folder, chdir(folder):
    for picture in sys.argv[1:] or PICTURES:
        guide, draw = PICTURES[picture]
        text, names = (HERE.parent / "guides" / guide).read_text("utf-8"), {}
        above = text[: text.index(f"pictures/{picture}.png")]
        for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", above, re.M | re.S):
            if language == "python":
                exec(code, names)
            elif guide == "reasons.md":  # Its Python loads the model that its commands fit.
                subprocess.run(code, shell=True, check=True)
        draw(names).savefig(HERE / f"{picture}.png", dpi=90)
