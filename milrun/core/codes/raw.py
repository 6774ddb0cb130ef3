"""The codes of what making bags from raw data, and showing them, report."""

CODES: dict[str, str] = {}
