"""Scaling, and distances and kernels between bags: arrays in, arrays out, no I/O."""
