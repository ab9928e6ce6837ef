"""Redraw the pictures of docs/uses.md from its own code: python docs/pictures/draw_uses.py"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import glasskern as gk

here = Path(__file__).resolve().parent
page = (here.parent / "uses.md").read_text("utf-8")
credit, claims = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
names = {}
with TemporaryDirectory() as folder, chdir(folder):
    exec(credit, names)
    gk.plot(names["model"], "Income").savefig(here / "credit.png", dpi=90)
    exec(claims, names)
    gk.plot(names["model"]).savefig(here / "claims.png", dpi=90)
