"""Opening a text file, plain or gzipped."""

import gzip
import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from milrun.data.read.limits import MAX_LINE, check_unpacked_size
from milrun.data.read.reading import Reading

_SAMPLE_BYTES = 1 << 20
_USUAL_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]  # In order of preference.
_REMEDY = (
    "Save it as UTF-8, or name its encoding, as in --encoding cp1252 (`encoding` in a config or Python)."
)


def read_text(path: Path) -> str:
    """Read a small file, such as a config, in any usual encoding."""
    with open_text(path, Reading(str(path))) as text:
        return text.read()


@contextmanager
def open_text(path: Path, reading: Reading) -> Iterator[IO[str]]:
    """Open the file's text, with "\\n" for any line end."""
    try:
        with _open_bytes(path, reading) as binary:
            encoding = (
                reading.options.encoding or reading.settings.get("encoding") or _encoding(binary, reading)
            )
            if encoding is None:
                raise reading.error(f"it is not text in a usual encoding. {_REMEDY}")
            reading.settings["encoding"] = encoding
            while path.suffix.lower() == ".gz" and binary.read(_SAMPLE_BYTES):
                pass  # Unpacking meets the limit on its size far sooner than parsing would.
            binary.seek(0)
            with io.TextIOWrapper(binary, encoding) as text:
                yield text
    except UnicodeError as error:
        raise reading.error(f"it is not {encoding} text ({error}). {_REMEDY}") from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise reading.error(f"the gzip file is damaged or cut short ({error}). Copy it again.") from error
    except OSError as error:
        raise reading.error(f"it cannot be read: {error.strerror or error}.") from error


def checked_lines(text: IO[str], reading: Reading, longest: int = MAX_LINE) -> Iterator[str]:
    """Give the lines, and refuse one that is endless or is no text."""
    while line := text.readline(longest + 1):
        if len(line) > longest:
            raise reading.error(f"a line is over the limit of {longest:,} characters. Use fewer features.")
        yield check_text(line, reading)


def check_text(text: str, reading: Reading) -> str:
    if "\0" in text:
        raise reading.error(
            "it holds zero bytes, so it is damaged or is not text. If it is UTF-16, add --encoding utf-16-le."
        )
    return text


def _encoding(binary: IO[bytes], reading: Reading) -> str | None:
    # ASCII reads the same in UTF-8 and Windows-1252, so only what follows it can tell them apart.
    pieces = iter(lambda: binary.read(_SAMPLE_BYTES), b"")
    if (sample := next((piece for piece in pieces if not piece.isascii()), None)) is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:  # End it between characters.
        sample = sample[: next((end for end in range(len(sample) - 4, 0, -4) if sample[end] < 128), None)]
    # Tables are not prose, so any encoding that fits will do, however unlike a language the result.
    fitting = from_bytes(
        sample, cp_isolation=_USUAL_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    encoding = min((match.encoding for match in fitting), key=_USUAL_ENCODINGS.index, default=None)
    if encoding == "utf_8":
        return "utf-8-sig"
    trained = reading.options.trained.get("encoding", "utf")
    if encoding in (None, "cp1252") and not trained.lower().startswith("utf"):
        encoding = trained  # Almost any bytes pass for Windows-1252.
    if encoding == "cp1252":
        reading.note("encoding", "The text is read as Windows-1252 (--encoding changes that).")
    return encoding


def _open_bytes(path: Path, reading: Reading) -> Any:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    return io.BufferedReader(_BoundedGzip(path, reading), 1 << 18)


class _BoundedGzip(gzip.GzipFile):
    """A gzip file that refuses to unpack past the limit."""

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path, "rb")
        self._check = lambda size: check_unpacked_size(size, path.stat().st_size, reading)

    def read(self, size: int | None = -1) -> bytes:
        pieces = [super().read(size if size and size > 0 else 1 << 24)]
        self._check(self.tell())
        while (size is None or size < 0) and pieces[-1]:
            pieces.append(self.read(1 << 24))
        return b"".join(pieces)
