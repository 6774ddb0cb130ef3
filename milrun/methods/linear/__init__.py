"""Linear models of a bag."""
