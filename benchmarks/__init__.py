"""milrun's speed and memory, beside its peers and against its targets. Run `python -m benchmarks`."""
