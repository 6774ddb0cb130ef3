"""The instance scorers of `witness` and `auto`. Start at `method.py`."""
