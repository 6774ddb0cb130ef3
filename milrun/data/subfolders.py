"""The columns that a cohort's subfolders make, and which of them holds the classes."""

from pathlib import PurePosixPath

from milrun.data.readers.folder import Listing
from milrun.data.spec import option
from milrun.data.tables.instances import Request, encode, listed
from milrun.data.tables.names import SPLIT_WORDS


def folder_columns(listing: Listing) -> dict[str, list[str]]:
    """`folder` is the one that holds the file."""
    paths = [PurePosixPath(name).parent.parts or ("",) for name in listing.names]
    if listing.is_list or not any(path[0] for path in paths):
        return {}
    columns, depth = {"folder": [path[-1] for path in paths]}, max(map(len, paths))
    if depth > 1:
        columns["top_folder"] = [path[0] for path in paths]
    if depth > 2:
        columns["middle_folder"] = [path[1] if len(path) > 1 else "" for path in paths]
    return columns


def class_column(listing: Listing, request: Request) -> str | None:
    """With no table, a subfolder for each class gives the labels."""
    if request.spec.label is not None and not request.like:
        return None
    likely = {
        name: cells for name, cells in folder_columns(listing).items() if _may_be_classes(cells, request)
    }
    differ = len({encode(cells)[1].tobytes() for cells in likely.values()}) > 1
    if not differ:
        return next(iter(likely), None)
    if request.like:
        return request.like.roles.get("label") if request.like.roles.get("label") in likely else None
    if not request.uses_labels or request.spec.time is not None:
        return None
    levels = " or ".join(f"'{name}' ({listed(dict.fromkeys(cells), 3)})" for name, cells in likely.items())
    raise request.error(
        f"the labels could be the names of either level of subfolders: {levels}. "
        f"Say which, as in {option('label', list(likely)[-1])}."
    )


def _may_be_classes(folders: list[str], request: Request) -> bool:
    names = {name.lower() for name in folders}
    if request.like:
        return names <= {name.lower() for name in request.like.classes}
    # Many small subfolders are patients.
    return 2 <= len(names) <= max(2, len(folders) // 2) and not names & SPLIT_WORDS
