"""The models' mathematics, with no I/O. `registry.py` lists them, and `base.py` has their interface."""
