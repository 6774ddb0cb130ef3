"""Reading and writing configs."""
