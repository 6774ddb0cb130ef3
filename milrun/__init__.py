"""Experiments in learning from bags of instances."""

__version__ = "0.1.0"
