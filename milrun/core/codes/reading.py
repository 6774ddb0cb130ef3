"""The codes of what reading decided or changed."""

CODES: dict[str, str] = {}
