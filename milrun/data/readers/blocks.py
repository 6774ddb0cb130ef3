"""The body of a text table, parsed by pandas in blocks, several at a time."""

import io
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import IO

import pandas as pd

from milrun.core.resources import core_count
from milrun.data.limits import MAX_LINE
from milrun.data.readers.header import too_many_cells
from milrun.data.readers.numbers import MISSING
from milrun.data.tables.instances import Columns, Request, as_text
from milrun.data.text import check_text, checked_lines

Parser = Callable[[str], pd.DataFrame]
Started = tuple[str, Future[pd.DataFrame]]

_MOST_THREADS = 4  # More would only wait for the one that gathers their blocks.
_LARGEST_BLOCK = 64 * 10**6
_LARGEST_REUSED = 33 * 10**6  # Just under glibc's limit of 32 MiB.
_OPEN_QUOTE = re.compile(r"inside string starting at row (\d+)")

# Once it has freed a buffer this large, glibc reuses smaller ones for the rest of the process, and does not
# fault in new pages for each block. See M_MMAP_THRESHOLD in mallopt(3).
bytes(_LARGEST_REUSED)


def block_parser(separator: str, mark: str, width: int, columns: Columns) -> Parser:
    """A block's frame has a row per record, numbered from 1."""
    numeric = set(columns.features) - set(columns.nominal)
    # Before 3.1, pandas' default parser is off by a bit for some numbers.
    old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)

    # Looking for NA and its kin is slow, so it is done only in columns that have shown a word.
    worded: set[int] = set()

    def parse(block: str) -> pd.DataFrame:
        watched = frozenset(worded)
        # pandas drops a first row's surplus cells unseen, so an empty row goes first.
        frame = pd.read_csv(
            io.BytesIO(f"\n{block}".encode()),
            sep=r"\s+" if separator == " " else separator,
            decimal=mark,
            header=None,
            names=range(width),
            index_col=False,
            dtype={position: object for position in range(width) if position not in numeric},
            na_values={p: MISSING if p in watched else [""] for p in numeric} if watched else [""],
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=" " in block,
            low_memory=False,
            **({"float_precision": "round_trip"} if old else {}),
        )
        if more := {p for p, dtype in enumerate(frame.dtypes) if dtype.kind == "O"} & numeric - watched:
            worded.update(more)
            return parse(block)
        return frame.iloc[1:]

    return parse


def parsed_blocks(
    text: IO[str], size: int, parse: Parser, rows_before: int, columns: Columns, request: Request
) -> Generator[pd.DataFrame, None, None]:
    """The rest of `text`, in blocks of about `size` characters, with the file's row numbers as the index."""
    unfinished, threads = "", min(core_count(-1), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        blocks = _blocks(text, min(size, _LARGEST_BLOCK), request)
        for block, parsing in _ahead(((block, pool.submit(parse, block)) for block in blocks), threads):
            try:
                frame = parse(unfinished + block) if unfinished else parsing.result()
            except pd.errors.ParserError as error:
                failure = _explained(error, rows_before, columns, request)
                if not _OPEN_QUOTE.search(str(error)) or len(unfinished) > MAX_LINE:
                    raise failure from error
                unfinished += block  # It may end at a line break within a quoted cell.
                continue
            unfinished = ""
            frame.index += rows_before
            rows_before += len(frame)
            yield frame
    if unfinished:
        raise failure


def _blocks(text: IO[str], size: int, request: Request) -> Iterator[str]:
    while block := text.read(size):
        yield check_text(block, request) + next(checked_lines(text, request), "")


def _ahead(started: Iterator[Started], count: int) -> Iterator[Started]:
    """Only a few blocks are read ahead, so that the text is never all in memory."""
    waiting = deque(islice(started, count))
    while waiting:
        waiting.extend(islice(started, 1))
        yield waiting.popleft()


def _explained(error: Exception, rows_before: int, columns: Columns, request: Request) -> Exception:
    if found := re.search(r"fields in line (\d+)", str(error)):
        return too_many_cells(rows_before + int(found[1]) - 1, len(columns.names), request)
    if found := _OPEN_QUOTE.search(str(error)):
        place = f"row {rows_before + int(found[1])}"
        return request.error("a quotation mark is never closed. Close or remove it.", place)
    return request.error(f"it cannot be read as a table ({as_text(error)}). Save it again.")
