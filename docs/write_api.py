"""Write api.md from the signatures and docstrings of the public names."""

import inspect
import re
from pathlib import Path

import glasskern as gk

HEAD = """# API reference

Built from the docstrings by `python docs/write_api.py`. Estimators also have scikit-learn's
`get_params` and `set_params`, and its `score` where none is listed: accuracy, or R²."""


def signature(name, thing):
    """Without annotations, whose spelling depends on the versions of Python and NumPy."""
    given = inspect.signature(thing).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def prose(thing):
    """The docstring, with sections such as "Args:" as lists."""
    text = inspect.getdoc(thing) or ""
    text = re.sub(r"^(\w+):\n(?=    )", r"**\1**\n\n", text, flags=re.M)
    text = re.sub(r"^    (\w[\w, ]*): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"^ {4,}", "  ", text, flags=re.M)


def methods(owner):
    for name, method in inspect.getmembers(owner, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("glasskern."):
            yield f"### {signature(name, method)}"
            yield prose(method)


def page():
    parts = [HEAD, "\n".join(f"- [`{name}`](#{name.lower()})" for name in gk.__all__)]
    for name in gk.__all__:
        thing = getattr(gk, name)
        parts += [f"## {name}", signature(name, thing), prose(thing)]
        if inspect.isclass(thing):
            parts += methods(thing)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
