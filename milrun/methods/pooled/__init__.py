"""Classifiers of a group of samples that are all of one class."""
