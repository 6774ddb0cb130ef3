"""Exact distances between all pairs of bags. No method looks in here."""
