"""What is counted when plain samples are classified in groups. Stored runs read it without NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GroupCount:
    """Errors among subsets of one size, drawn from one class's test samples."""

    label: int
    size: int
    groups: int  # Subsets classified: all there are if `exact`, else a seeded sample.
    errors: int
    exact: bool
