"""The data sets that milrun knows by name, and their verified copies."""
