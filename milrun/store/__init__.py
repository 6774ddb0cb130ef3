"""The result format: plain, versioned, immutable files."""
