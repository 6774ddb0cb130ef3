"""The parts of `auto`. Start at `method.py`."""
