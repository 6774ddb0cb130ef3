"""Noticing that a file has changed, without reading it."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """What shows that a file has changed, or that its path now leads to another file."""

    size: int
    modified: int
    changed: int  # A program can restore the modification time, but not this one.
    inode: int = 0  # A stamp in a pickle of release 0.2 has none.

    @classmethod
    def of(cls, path: Path) -> Stamp:
        stat = path.stat()
        # On Windows, st_ctime is the time of creation, which writing to the file leaves as it was.
        changed = max(stat.st_ctime_ns, stat.st_mtime_ns) if os.name == "nt" else stat.st_ctime_ns
        return cls(stat.st_size, stat.st_mtime_ns, changed, stat.st_ino)

    @property
    def settled(self) -> bool:
        """Whether the file system's clock has ticked since, so that a further change would show."""
        tick = 2 * 10**9 if self.changed % 10**9 == 0 else 20 * 10**6
        return abs(time.time_ns() - self.changed) > tick
