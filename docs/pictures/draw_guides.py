"""Redraw the guides' pictures from their own code: python docs/pictures/draw_guides.py"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import glasskern as gk

HERE = Path(__file__).resolve().parent
# For each picture: its guide, and how it is drawn from the names that the examples above it define.
PICTURES = {
    "credit": ("predict.md", lambda names: gk.plot(names["model"], "Income")),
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
    for picture, (guide, draw) in PICTURES.items():
        text, names = (HERE.parent / "guides" / guide).read_text("utf-8"), {}
        above = text[: text.index(f"pictures/{picture}.png")]
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", above, re.M | re.S)), names)
        draw(names).savefig(HERE / f"{picture}.png", dpi=90)
