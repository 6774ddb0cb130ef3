"""Timing calls and whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from threading import Event, Thread

import click
import psutil

MILRUN = (sys.executable, "-m", "milrun")
_SAMPLE_SECONDS = 0.02


def seconds_of(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    started = clock()
    work()
    return clock() - started


def best_of(repeats: int, *works: Callable[[], float]) -> list[float]:
    """Each one's smallest time. They take turns, so that a slow spell falls on all of them."""
    return [min(times) for times in zip(*([work() for work in works] for _ in range(repeats)), strict=True)]


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int  # Resident in the process and its workers together; 0 if not watched.


@dataclass(frozen=True)
class Bench:
    root: Path
    cpu_time: bool = False

    @property
    def clock_name(self) -> str:
        return "CPU time, summed over threads and workers" if self.cpu_time else "the wall clock"

    def empty_folder(self) -> Path:
        return Path(mkdtemp(dir=self.root))

    def run(self, command: Sequence[str], folder: Path | None = None, *, watch_memory: bool = False) -> Usage:
        """With no folder the command is cold: it finds no fetched data, cache or results."""
        # Bytecode is kept as in an installed package, whatever the shell says, but outside the source tree.
        unset = ("MILRUN_CACHE", "PYTHONDONTWRITEBYTECODE")
        environment = {name: value for name, value in os.environ.items() if name not in unset}
        environment["PYTHONPYCACHEPREFIX"] = str(self.root / "bytecode")
        folder, finished, peaks = folder or self.empty_folder(), Event(), [0]
        with TemporaryFile("w+") as log:
            started = self._now()
            with subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process:
                if watch_memory:
                    Thread(target=_watch, args=(process.pid, finished, peaks), daemon=True).start()
            seconds = self._now() - started
            finished.set()
            if process.returncode:
                log.seek(0)
                raise click.ClickException(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
        return Usage(seconds, max(peaks))

    def _now(self) -> float:
        if not self.cpu_time:
            return time.perf_counter()
        import resource  # Not on Windows.

        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime


def _watch(pid: int, finished: Event, peaks: list[int]) -> None:
    # Sampled, because the kernel's own peak leaves out workers and starts at the parent's size.
    while not finished.wait(_SAMPLE_SECONDS):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            peaks.append(sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
