"""The version, apart from the package's face, which imports the registry."""

__version__ = "0.2.0"
