"""Splitting bags into folds, scoring predictions, and the intervals and tests of those scores."""
