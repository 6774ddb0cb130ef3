"""What the commands do, as Python functions. The command line only parses for these and prints."""
