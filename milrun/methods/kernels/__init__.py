"""Support vector machines on similarities or distances between bags."""
