"""Figures as the bytes of a file."""

import io
import warnings
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from milrun.core.progress import note
from milrun.report.render.fonts import add_fallback_fonts

# With no date and fixed ids, the same results give the same file.
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_LETTERS_QUOTED = 8


def image_bytes(figure: Figure, kind: str, *, live_text: bool = False) -> bytes:
    """Draw the figure as a png, svg or pdf. `live_text` leaves an SVG's letters to the browser's fonts."""
    lacking = "" if live_text else add_fallback_fonts(figure)
    if lacking and kind != "svg":
        note(
            f"No font that matplotlib knows has the letters '{lacking[:_LETTERS_QUOTED]}', so they show as "
            "boxes. Write an .svg, which leaves them to its viewer's fonts."
        )
    content = io.BytesIO()
    style: Any = {
        "svg.hashsalt": "milrun",
        "svg.fonttype": "none" if live_text or lacking else "path",
        "pdf.fonttype": 42,  # Many journals refuse the default, Type 3.
    }
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(content, format=kind, dpi=300, metadata=_UNDATED[kind])
    return content.getvalue()
