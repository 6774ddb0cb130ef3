"""The codes of what a report finds in the scores."""

CODES: dict[str, str] = {}
