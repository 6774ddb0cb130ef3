"""Columns and their roles, joins and filters: the same for every format."""
