"""Progress bars and notes, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_bars_hidden = False


def hide_bars() -> None:
    """For worker processes, which share the driver's terminal."""
    global _bars_hidden
    _bars_hidden = True


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress(total: int, label: str, unit: str) -> Iterator[Callable[[int], object]]:
    """Gives a function that advances a bar, which shows only on a terminal and only for long work."""
    if _bars_hidden or total < 2 or not sys.stderr.isatty():
        yield lambda _steps: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc=label, unit=unit, delay=0.5, leave=False, unit_scale=total > 99_999) as bar:
        yield bar.update
