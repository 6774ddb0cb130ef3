"""A sweep's plots."""
