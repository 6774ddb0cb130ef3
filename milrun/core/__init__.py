"""The types that every other package speaks in: bags, targets, outputs, metrics and resources."""
