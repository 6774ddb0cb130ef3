"""Spreading independent tasks over threads, with BLAS held to one thread in each."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from milrun.core.resources import core_count

Task = TypeVar("Task")
Result = TypeVar("Result")

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


def run_tasks(work: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int) -> list[Result]:
    """Do each task, and give the results in the tasks' order."""
    threads = min(core_count(n_jobs), len(tasks))
    with one_blas_thread():
        if threads <= 1:
            return [work(task) for task in tasks]
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as executor:
            # On an error or Ctrl-C, map cancels the tasks that have not begun.
            return list(executor.map(work, tasks))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Of overlapping callers, the first sets the limit and the last lifts it."""
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(thread_pools().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()


def thread_pools() -> Any:
    """Give threadpoolctl's controller of the libraries that are loaded now."""
    return _thread_pools(len(sys.modules))


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> Any:
    """Finding the libraries is slow, so it is done again only after an import, which may have loaded one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
