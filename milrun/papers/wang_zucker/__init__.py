"""Wang & Zucker's tables, measured beside published. Nothing here imports NumPy: a table prints at once."""
