"""Sphinx's settings for the manual. `make docs` builds it into site/."""

import re
import sys
from pathlib import Path

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent))

from generated import with_references

from milrun import __version__

project = "milrun"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
smartquotes = False  # It would turn the two hyphens of an option into a dash.
myst_heading_anchors = 4
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = f"milrun {release}"
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def setup(app: Sphinx) -> None:
    app.connect("source-read", _complete_page)
    # scikit-learn adds these methods to every estimator, with links into its own manual.
    app.connect("autodoc-skip-member", lambda _app, _kind, name, *_: name.endswith("_request") or None)


def _complete_page(_: Sphinx, page: str, source: list[str]) -> None:
    source[0] = with_references(source[0]) + (_sidebar(source[0]) if page == "index" else "")


def _sidebar(index: str) -> str:
    """Make the site's menu from the tables of the first page, so that there is one list of pages."""
    menus = []
    for section in index.split("\n## ")[1:]:
        rows = "".join(re.findall(r"^\|.*", section, re.MULTILINE))
        if pages := "\n".join(dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.md\)", rows))):
            menus.append(f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{pages}\n```\n")
    return "".join(menus)
