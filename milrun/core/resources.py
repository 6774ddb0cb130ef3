"""The cores, memory and device that work may use. None of them is part of a run's key."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Literal

from milrun.core.errors import UserError

Device = Literal["auto", "cpu", "cuda"]

_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


@dataclass(frozen=True)
class Resources:
    """What one fit or prediction may use."""

    cores: int = 1
    device: Device = "auto"


def core_count(n_jobs: int | None) -> int:
    """Count the cores to use, as scikit-learn does: None is one core, -1 all of them, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise UserError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all cores.")
    if n_jobs > 0:
        return int(n_jobs)
    import joblib

    return max(1, joblib.cpu_count() + 1 + int(n_jobs))


def memory_budget() -> int:
    """Give the bytes that work may use: MILRUN_MEMORY, or half of the machine's or container's memory."""
    text = os.environ.get("MILRUN_MEMORY", "").strip()
    if not text:
        return installed_memory() // 2
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([kmgt]i?)b?", text.lower())
    if not match or float(match[1]) == 0:
        raise UserError(f"MILRUN_MEMORY is '{text}'. Give a size with its unit, such as 4GB or 500MB.")
    return int(float(match[1]) * _UNITS[match[2]])


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse work beyond the budget. `what` begins the sentence: "The matrix of 90,000 bags"."""
    if n_bytes > (budget := memory_budget()):
        raise UserError(
            f"{what} needs about {format_bytes(n_bytes)} of memory; the budget is {format_bytes(budget)}. "
            f"If the machine has that much, set MILRUN_MEMORY={math.ceil(n_bytes / 1e9)}GB. Otherwise use "
            "fewer bags, or a model that reads one bag at a time, such as mean-linear or bag-summary."
        )


def format_bytes(n_bytes: float) -> str:
    unit = next((unit for unit in "tgm" if n_bytes >= _UNITS[unit]), "k")
    return f"{n_bytes / _UNITS[unit]:,.1f} {unit.upper()}B"


@cache
def installed_memory() -> int:
    """The machine's memory, or the limit that a container or a job scheduler puts on this process."""
    import psutil

    return min(
        [psutil.virtual_memory().total, *cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))]
    )


def cgroup_limits(membership: Path, mount: Path) -> list[int]:
    """The memory limits of this process's control group and of those above it, where SLURM sets a job's."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # Version 2 has one tree for all controllers.
            root, name = mount, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = mount / "memory", "memory.limit_in_bytes"
        else:
            continue
        path = Path(group.lstrip("/"))
        for folder in (path, *path.parents):
            with suppress(OSError, ValueError):  # A container hides the upper groups, and "max" is no limit.
                limits.append(int((root / folder / name).read_text()))
    return limits
