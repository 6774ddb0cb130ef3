"""Opening a text file, plain or gzipped."""

import gzip
import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from milrun.data.limits import MAX_LINE, check_unpacked_size
from milrun.data.spec import option
from milrun.data.tables.instances import Request

_SAMPLE_BYTES = 1 << 20
_USUAL_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]  # In order of preference.


@contextmanager
def open_text(path: Path, request: Request) -> Iterator[IO[str]]:
    """The file's text with "\\n" for any line end, at its start."""
    remedy = f"Save it as UTF-8, or name its encoding, as in {option('encoding', 'cp1252')}."
    try:
        with _open_bytes(path, request) as binary:
            encoding = request.spec.encoding or _encoding(binary, request)
            if encoding is None:
                raise request.error(f"it is not text in a usual encoding. {remedy}")
            while path.suffix.lower() == ".gz" and binary.read(_SAMPLE_BYTES):
                pass  # Unpacking meets the limit on its size far sooner than parsing would.
            binary.seek(0)
            with io.TextIOWrapper(binary, encoding) as text:
                yield text
    except UnicodeError as error:
        raise request.error(f"it is not {encoding} text ({error}). {remedy}") from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise request.error(f"the gzip file is damaged or cut short ({error}). Copy it again.") from error
    except OSError as error:
        raise request.error(f"it cannot be read: {error.strerror or error}.") from error


def checked_lines(text: IO[str], request: Request, longest: int = MAX_LINE) -> Iterator[str]:
    while line := text.readline(longest + 1):
        if len(line) > longest:
            raise request.error(f"a line is over the limit of {longest:,} characters. Use fewer features.")
        yield check_text(line, request)


def check_text(text: str, request: Request) -> str:
    if "\0" in text:
        raise request.error(
            "it holds zero bytes, so it is damaged or is not text. If it is UTF-16, add --encoding utf-16-le."
        )
    return text


def _encoding(binary: IO[bytes], request: Request) -> str | None:
    # ASCII reads the same in UTF-8 and Windows-1252, so only what follows it can tell them apart.
    sample = next(
        (piece for piece in iter(lambda: binary.read(_SAMPLE_BYTES), b"") if not piece.isascii()), None
    )
    if sample is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:  # End it between characters.
        sample = sample[: next((end for end in range(len(sample) - 4, 0, -4) if sample[end] < 128), None)]
    # Tables are not prose, so any encoding that fits will do, however unlike a language the result.
    fitting = from_bytes(
        sample, cp_isolation=_USUAL_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    encoding = min((match.encoding for match in fitting), key=_USUAL_ENCODINGS.index, default=None)
    if encoding == "cp1252":
        request.note("The text is read as Windows-1252 (--encoding changes that).")
    return "utf-8-sig" if encoding == "utf_8" else encoding


def _open_bytes(path: Path, request: Request) -> Any:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    return io.BufferedReader(_BoundedGzip(path, request), 1 << 18)


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, path: Path, request: Request) -> None:
        super().__init__(path, "rb")
        self._check = lambda size: check_unpacked_size(size, path.stat().st_size, request)

    def read(self, size: int | None = -1) -> bytes:
        pieces = [super().read(size if size and size > 0 else 1 << 24)]
        self._check(self.tell())
        while (size is None or size < 0) and pieces[-1]:
            pieces.append(self.read(1 << 24))
        return b"".join(pieces)
