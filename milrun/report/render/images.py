"""Figures as the bytes of a file."""

import io
import warnings
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

# With no date and fixed ids, the same results give the same file.
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def image_bytes(figure: Figure, kind: str, *, live_text: bool = False) -> bytes:
    """`live_text` leaves an SVG's letters to the browser, which has fonts for every script."""
    content = io.BytesIO()
    style: Any = {
        "svg.hashsalt": "milrun",
        "svg.fonttype": "none" if live_text else "path",
        "pdf.fonttype": 42,  # Many journals refuse the default, Type 3.
    }
    with rc_context(style), warnings.catch_warnings():
        if live_text:
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(content, format=kind, dpi=300, metadata=_UNDATED[kind])
    return content.getvalue()
