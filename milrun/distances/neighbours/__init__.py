"""Nearest bags from matrices that folds share. No method looks in here."""
