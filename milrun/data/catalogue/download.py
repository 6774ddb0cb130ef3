"""Downloading one file into a scratch folder."""

import io
import re
import sys
import time
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from milrun.core.errors import UserError
from milrun.data.read.limits import MAX_DOWNLOAD
from milrun.data.read.reading import Reading

_TIMEOUT_SECONDS = 30
_BUSY = (408, 429, 500, 502, 503, 504)  # Answers that may be different in a moment.
_WAITS_SECONDS = (0.5, 1.5, 4.0)
_LONGEST_WAIT_SECONDS = 30
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|h1)", re.IGNORECASE)
_ENDING_OF_START = {b"PK\x03\x04": ".zip", b"\x1f\x9d": ".data.Z", b"\x1f\x8b": ".data.gz", b"MATLAB": ".mat"}


class BoundedFile(io.FileIO):
    """A new file that refuses to grow past any catalogue data set's size."""

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path, "w")
        self._reading = reading

    def write(self, piece: Any, /) -> int:
        if self.tell() + len(piece) > MAX_DOWNLOAD:
            raise self._reading.error(
                f"it comes to over {MAX_DOWNLOAD // 10**6} MB, the limit for a catalogue data set. "
                "Check the source."
            )
        return super().write(piece)


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def download(url: str, scratch: Path, alternative: str) -> Path:
    """Download a file, and give it the ending of its address or, failing that, of its content."""
    import pooch
    import requests

    file = scratch / "download"
    remedy = f"Nothing was stored. Try again later; or {alternative}"
    transfer = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS
    )
    try:
        _transfer_patiently(transfer, url, file)
    except UserError:
        raise
    except requests.HTTPError as error:
        status = str(error).partition(" for url")[0]
        raise UserError(f"{url}: the server answered {status}. {remedy}") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise UserError(f"{url}: the transfer was cut off before its end. {remedy}") from error
    except (requests.RequestException, ValueError) as error:
        # The innermost exception has the reason in the fewest words.
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise UserError(f"{url}: it cannot be downloaded ({cause}). {remedy}") from error
    with file.open("rb") as content:
        start = content.read(1024)
    if _WEB_PAGE.match(start):
        raise UserError(f"{url}: the server sent an HTML page, not the data. Check the address. {remedy}")
    endings = "".join(PurePosixPath(unquote(urlsplit(url).path)).suffixes[-2:])
    if not re.fullmatch(r"[\w.+-]{2,40}", endings):
        endings = next((end for magic, end in _ENDING_OF_START.items() if start.startswith(magic)), ".data")
    return file.rename(scratch / f"download{endings}")


def _transfer_patiently(transfer: Any, url: str, file: Path) -> None:
    import requests

    for wait in (*_WAITS_SECONDS, None):
        try:
            with BoundedFile(file, Reading(url)) as output:
                transfer(url, output, None)
            return
        except requests.HTTPError as error:
            if wait is None or error.response is None or error.response.status_code not in _BUSY:
                raise
            asked = error.response.headers.get("Retry-After", "")
            time.sleep(min(float(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else wait)
