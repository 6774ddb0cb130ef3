"""A sweep for programs: a row per setting, or a row per prediction."""
