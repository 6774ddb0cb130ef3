"""The version, apart from the package's face, which imports the registry."""

from functools import cache

__version__ = "0.3.0"


@cache
def library_versions() -> dict[str, str]:
    """Of all that a result's numbers can depend on."""
    import platform
    from importlib.metadata import version

    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    return {"milrun": __version__, "python": platform.python_version(), **libraries}
