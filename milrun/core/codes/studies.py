"""The codes of what planning and running a study report."""

CODES: dict[str, str] = {}
