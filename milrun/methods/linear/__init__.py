"""Linear scores of bags and of instances."""
