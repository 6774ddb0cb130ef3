"""Users' text made inert in each output format."""

import re
import unicodedata

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^#")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # Else `\\` takes them as its argument.
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
        ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}",
        "²": r"\textsuperscript{2}",
    }
)  # fmt: skip
# Beyond ASCII, what pdfLaTeX typesets with no package.
_BEYOND_PDFLATEX = re.compile("[^ -~À-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĚ-ģĹ-ľŁ-ňŌ-ťŨ-űŴ-ž°±µ·\u2013\u2014\u2018\u2019“”†‡]+")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def one_line(text: str) -> str:
    """Spell out control characters, so that a name can neither break a row nor drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    bare = text.strip()
    formula = len(bare) > 1 and bare[0] in "=+-@" and not is_number(bare)
    return "'" + text if formula else text


def for_markdown(text: str) -> str:
    text = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    return re.sub(r"&(?=#?\w+;)", "&amp;", text).replace("<", "&lt;").replace(">", "&gt;")


def for_latex(text: str) -> str:
    text = unicodedata.normalize("NFC", one_line(text)).translate(_LATEX)
    return _BEYOND_PDFLATEX.sub(_by_engine, re.sub("-(?=-)", "-{}", text))


def _by_engine(found: re.Match[str]) -> str:
    """Give XeLaTeX and LuaLaTeX the characters, and pdfLaTeX, which stops at them, their code points."""
    points = "".join(f"(U+{ord(character):04X})" for character in found[0])
    return rf"{{\ifdefined\Umathchar {found[0]}\else {points}\fi}}"
