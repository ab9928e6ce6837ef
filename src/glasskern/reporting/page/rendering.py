"""Filling a template. Every value is escaped, so a user's text stays text."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from glasskern.reporting import wording
from glasskern.reporting.views.term_tables import table_lines
from glasskern.runtime.words import counted

_WORDINGS = ("bound", "in_column", "number", "p_value", "percent")


def render(template: str, facts: dict[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update({name: getattr(wording, name) for name in _WORDINGS})
    environment.filters.update(counted=counted, table_lines=table_lines, sha256=_sha256)
    return environment.get_template(template).render(facts)


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _sha256(script: str) -> str:
    """By which the page's Content-Security-Policy lets a script run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
