"""One table of all that is known of the bags, and the joins, filters and pooling on it."""
