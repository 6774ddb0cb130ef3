"""One HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Union

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from milrun.report.render.escaping import one_line
from milrun.report.render.formats import html_prose, html_table
from milrun.report.render.images import image_bytes
from milrun.report.render.table import Table


@dataclass(frozen=True)
class Text:
    words: str
    kind: Literal["plain", "lead", "note", "warning", "code"] = "plain"


@dataclass(frozen=True)
class Picture:
    title: str
    svg: bytes
    caption: str = ""

    @classmethod
    def of(cls, title: str, figure: Figure, caption: str = "") -> "Picture":
        return cls(title, image_bytes(figure, "svg", live_text=True), caption)

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


Element = Union[Table, Text, list[Picture], "Folded"]  # Pictures in one list stand side by side.


@dataclass(frozen=True)
class Folded:
    summary: str
    elements: Sequence[Element]


@dataclass(frozen=True)
class Section:
    title: str
    elements: Sequence[Element]


def render_page(title: str, opening: Sequence[Element], sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("milrun.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["one_line"] = one_line
    environment.tests["table"] = lambda element: isinstance(element, Table)
    environment.tests["text"] = lambda element: isinstance(element, Text)
    environment.tests["folded"] = lambda element: isinstance(element, Folded)
    template = environment.get_template("page.html")
    return template.render(
        title=title, opening=opening, sections=sections, html_table=html_table, html_prose=html_prose
    )
