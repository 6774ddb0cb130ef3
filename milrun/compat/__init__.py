"""Keeps open the pickles that milrun 0.1.0 wrote. Nothing that is fitted today passes through here."""
