"""Error against group size, for any sweep of plain samples."""
