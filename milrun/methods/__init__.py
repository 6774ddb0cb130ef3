"""The classifiers, one file each: the mathematics, with no I/O."""
