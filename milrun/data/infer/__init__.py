"""Every guess about the training data: its columns' roles, its target and its features."""
