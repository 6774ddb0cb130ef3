"""Running a plan: here, in other processes or on a cluster."""
