"""Noticing that a file has changed, without reading it."""

from __future__ import annotations

import time
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """What shows that a file has changed. A program can restore the modification time, but not the other."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: Path) -> Stamp:
        stat = path.stat()
        return cls(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    @property
    def settled(self) -> bool:
        """Whether the file system's clock has ticked since, so that a further change would show."""
        tick = 2 * 10**9 if self.changed % 10**9 == 0 else 20 * 10**6
        return abs(time.time_ns() - self.changed) > tick
