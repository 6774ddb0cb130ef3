"""A file per format. Each gives an `InstanceTable`, and leaves judging it to `assembly`."""
