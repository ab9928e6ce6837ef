"""Build the manual as a site: sphinx-build -W docs build/site

The pages are plain Markdown, so that they also read well in the repository. What only the site
needs is added here: its menu, which follows the start page; a page for each public name, from its
docstring; and copies of the two pages that lie beside the README.
"""

import inspect
import re
from importlib.metadata import version as installed_version
from pathlib import Path

import glasskern

DOCS = Path(__file__).parent
GENERATED = DOCS / "generated"
BESIDE_THE_README = ("CHANGELOG.md", "CONTRIBUTING.md")

project = "glasskern"
release = installed_version("glasskern")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = "glasskern"
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_show_copyright = False
html_copy_source = False

myst_heading_anchors = 3
smartquotes_action = "D"  # Only dashes: the quotes in a docstring are those of Python's strings.

default_role = "literal"  # Docstrings put code between single backticks, as Markdown does.
autodoc_typehints = "none"  # Most arguments take any kind of table, and are annotated as Any.
autosummary_generate = False
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"


def own_methods(owner):
    """A class's public methods, with those that it inherits from glasskern and no others."""
    return [
        name
        for name, method in inspect.getmembers(owner, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("glasskern.")
    ]


def api_page(name):
    public = getattr(glasskern, name)
    heading = f"{name}\n{'=' * len(name)}\n\n"
    if not inspect.isclass(public):
        return f"{heading}.. autofunction:: glasskern.{name}\n"
    methods = [f"   .. automethod:: {method}\n" for method in own_methods(public)]
    return f"{heading}.. autoclass:: glasskern.{name}\n\n" + "".join(methods)


def write_generated_pages(app):
    pages = {f"{name}.rst": api_page(name) for name in glasskern.__all__}
    for name in BESIDE_THE_README:
        pages[name] = (DOCS.parent / name).read_text("utf-8").replace("](docs/", "](../")
    GENERATED.mkdir(exist_ok=True)
    for old in GENERATED.iterdir():
        old.unlink()
    for name, text in pages.items():
        (GENERATED / name).write_text(text, "utf-8")


def menu(start_page):
    """A part for each section of the start page, with the pages that begin its lists' items."""
    parts = []
    for section in start_page.split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        pages = "\n".join(re.findall(r"^- \[.*?\]\((\S+)\.md\)", section, re.MULTILINE))
        if pages:
            parts.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n")
    return "".join(parts)


def list_of_public_names():
    names = "".join(f"   ~glasskern.{name}\n" for name in glasskern.__all__)
    pages = "".join(f"/generated/{name}\n" for name in glasskern.__all__)
    return (
        f"\n```{{eval-rst}}\n.. autosummary::\n   :nosignatures:\n\n{names}```\n"
        f"\n```{{toctree}}\n:hidden:\n\n{pages}```\n"
    )


def adapt_page(app, page, source):
    for name in BESIDE_THE_README:
        source[0] = re.sub(rf"\]\((\.\./)+{name}", f"](/generated/{name}", source[0])
    if page == "index":
        source[0] += menu(source[0])
    elif page == "reference/api":
        source[0] += list_of_public_names()


def escape_bars(app, what, name, documented, options, lines):
    """In a docstring |x| is an absolute value, which reStructuredText takes for a substitution."""
    lines[:] = [line.replace("|", r"\|") for line in lines]


def setup(app):
    app.connect("builder-inited", write_generated_pages)
    app.connect("source-read", adapt_page)
    app.connect("autodoc-process-docstring", escape_bars)
