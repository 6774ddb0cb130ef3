"""Checking that an optional extra is installed, before the modules that import its libraries are loaded."""

from importlib import import_module

from milrun.core.errors import UserError

_EXTRA_OF = {
    "rdkit": "molecules",
    "openslide": "images",
    "h5py": "images",
    "torch": "images",
    "transformers": "images",
}


def require(work: str, *libraries: str) -> None:
    """Import each library, or say how to install it. `work` begins the sentence: "Reading slides"."""
    for library in libraries:
        try:
            import_module(library)
        except ImportError as error:
            extra = _EXTRA_OF[library]
            raise UserError(
                f"{work} needs {library}, which is in milrun's `{extra}` extra. "
                f'In milrun\'s folder, run: pip install ".[{extra}]"'
            ) from error
