"""The codes of what a file's reader reports."""

CODES: dict[str, str] = {}
