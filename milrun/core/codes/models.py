"""The codes of what training and applying a saved model report."""

CODES: dict[str, str] = {}
