"""From a catalogue name or a file to a `Dataset`."""
