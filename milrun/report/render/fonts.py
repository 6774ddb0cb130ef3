"""Fonts for the letters that matplotlib's own font lacks, such as Chinese ones."""

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> str:
    """Let the figure's texts fall back on installed fonts, and return the letters that none of them has."""
    texts = figure.findobj(Text)
    letters = {letter for text in texts for letter in text.get_text() if not letter.isascii()}
    lacking = _lacking(findfont(FontProperties()), letters)
    families = []
    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        if not lacking:
            break
        # matplotlib's "Last Resort" font claims every letter, and draws a box for each.
        if font.name.startswith("Last Resort") or (font.style, font.weight) != ("normal", 400):
            continue
        if (still_lacking := _lacking(font.fname, lacking)) != lacking:
            families.append(font.name)
            lacking = still_lacking
    if families:
        for text in texts:
            text.set_fontfamily([*rcParams["font.family"], *families])
    return "".join(sorted(lacking))


def _lacking(font_file: str, letters: set[str]) -> set[str]:
    try:
        font = get_font(font_file)
    except OSError:  # matplotlib's list of fonts outlives a font's removal.
        return letters
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
