"""All that only the two reproductions need."""
