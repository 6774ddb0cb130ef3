"""Splitting, tuning, scoring and testing."""
