"""A figure as an element of an HTML page."""

import io
import re

import matplotlib.style
from matplotlib.figure import Figure

# The browser draws the text, in any script. A fixed salt gives the same ids in every run.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "glasskern"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def inline_svg(figure: Figure, prefix: str) -> str:
    """Markup that scales with its container, and whose ids all start with `prefix`."""
    text = io.StringIO()
    with matplotlib.style.context(["default", _SETTINGS]):
        figure.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    markup = text.getvalue()
    opening = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', markup)
    assert opening
    # Inside a page, matplotlib's style sheet would apply to all of it.
    body = re.sub(r"<style.*?</style>", "", markup[opening.end() :], count=1, flags=re.DOTALL)
    # Only tags are rewritten: a label, in which "<" is escaped, may well contain ` id="`.
    body = re.sub(r"<[^>]*>", lambda tag: _with_prefix(tag[0], prefix), body)
    return f"<svg {opening[1]}>" + re.sub(r"\n\s*", " ", body).rstrip()


def _with_prefix(tag: str, prefix: str) -> str:
    return re.sub(r' id="|href="#|url\(#', lambda start: f"{start[0]}{prefix}-", tag)
