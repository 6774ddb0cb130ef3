"""Applying a schema to what was read. Training bags and new bags both come this way."""
