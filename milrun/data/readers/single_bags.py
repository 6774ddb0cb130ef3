"""Files that are usually one bag of a folder, when one is given alone."""

from milrun.data.spec import option
from milrun.data.tables.instances import Request


def require_other_bags(kind: str, request: Request) -> None:
    """One bag can be predicted, but not learnt from."""
    if "label" not in request.optional and not request.spec.labels:
        raise request.error(
            f"{kind} holds one bag, and no label. Give the folder that has a file for each bag, and a table "
            f"of their labels with {option('labels', 'FILE')}."
        )
