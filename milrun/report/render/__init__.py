"""Tables, pages and pictures in each output format."""
