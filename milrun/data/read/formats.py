"""The formats that milrun reads, with one record for each, and the functions that read any of them."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError, suggest
from milrun.data.read import other_formats
from milrun.data.read.array_files import ArrayFile
from milrun.data.read.limits import check_file_size
from milrun.data.read.numbers import MARKS
from milrun.data.read.reading import Reading, ReadOptions
from milrun.data.read.table import RawTable


@dataclass(frozen=True)
class Format:
    """One format. Its functions are named as "module.function" and imported late, as most need a library."""

    endings: tuple[str, ...]
    read: str  # Takes a path and a `Reading`, and gives a `RawTable`.
    extra: str = ""  # The extra of milrun that installs its library.
    open: str = ""  # Opens its arrays without reading them, so that a folder of such files can stay on disk.
    is_text: bool = False  # It may be gzipped, and has an encoding.
    is_table: bool = False  # It can be a label table.
    holds_a_bag: bool = False  # In a folder, such a file is a bag.


TEXT_TABLE = Format((".txt", ".tab", ".dat"), "delimited.read_delimited", is_text=True, is_table=True)
PARQUET = Format((".parquet", ".pq"), "parquet.read_parquet", "formats", is_table=True, holds_a_bag=True)
FORMATS = (
    Format((".npy",), "arrays.read_npy", open="array_files.open_npy", holds_a_bag=True),
    Format((".npz",), "arrays.read_npz", open="array_files.open_npz", holds_a_bag=True),
    Format((".h5", ".hdf5"), "arrays.read_hdf5", "formats", "array_files.open_hdf5", holds_a_bag=True),
    Format((".pt", ".pth"), "pytorch.read_pytorch", "neural", "pytorch.open_pytorch", holds_a_bag=True),
    Format((".csv", ".tsv"), "delimited.read_delimited", is_text=True, is_table=True, holds_a_bag=True),
    TEXT_TABLE,
    Format((".data",), "delimited.read_uci", is_text=True, is_table=True),
    Format((".xlsx", ".xlsm"), "excel.read_excel", "formats", is_table=True, holds_a_bag=True),
    PARQUET,
    Format((".arff",), "arff.read_arff", is_text=True),
    Format((".svm",), "svm.read_svm", is_text=True),
    Format((".mat",), "matlab.read_matlab"),
    Format((".fcs",), "fcs.read_fcs", "cells", holds_a_bag=True),
    Format((".h5ad",), "h5ad.read_h5ad", "cells"),
)
FORMAT_OF = {ending: known for known in FORMATS for ending in known.endings}


def ending(path: Path) -> str:
    """Give the file's ending in lower case, without any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    """Give the name of a file without its endings, or of a folder."""
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read_table(
    path: Path, options: ReadOptions | None = None, source: str | None = None, data_sets: Iterable[str] = ()
) -> RawTable:
    """Read a file of any format, or a folder of Parquet parts. `source` is what messages call it.

    If there is no such file, the nearest name is suggested, of the files beside it and these `data_sets`.
    """
    known = PARQUET if path.is_dir() else FORMAT_OF.get(ending(path), TEXT_TABLE)
    reading = _reading(source or str(path), options, known.extra)
    if not path.exists():
        raise _not_found(path, data_sets, reading)
    _check_file(path, known, reading)
    if reading.options.as_text and not known.is_table:
        raise reading.error("this must be a table: CSV, TSV, xlsx or Parquet.")
    return _with_unused_options_noted(_function(known.read)(path, reading))


def read_frame(frame: Any, options: ReadOptions | None = None, source: str = "the DataFrame") -> RawTable:
    """Read a pandas DataFrame."""
    return _with_unused_options_noted(_function("frames.read_dataframe")(frame, _reading(source, options)))


def read_anndata(cells: Any, options: ReadOptions | None = None, source: str = "the AnnData") -> RawTable:
    """Read an AnnData object."""
    return _with_unused_options_noted(_function("h5ad.read_anndata_object")(cells, _reading(source, options)))


def stays_on_disk(path: Path) -> bool:
    """Say whether the file's arrays can be described without reading them."""
    return bool(FORMAT_OF.get(ending(path), TEXT_TABLE).open)


def open_arrays(path: Path, reading: Reading) -> AbstractContextManager[ArrayFile]:
    """Open a file that `stays_on_disk`."""
    known = FORMAT_OF[ending(path)]
    return _function(known.open)(path, replace(reading, extra=known.extra))


def why_not_read(path: Path) -> str | None:
    """If the file is of a known format that milrun does not read, name that and give a remedy."""
    return other_formats.why_not_read(path, ending(path))


def note_unused_options(reading: Reading) -> None:
    """Warn of the options that no reader took. A reader records those that it takes in its settings."""
    options = reading.options
    for name, takers in (("matrix", "AnnData"), ("compensate", ".fcs files")):
        if getattr(options, name) and name not in reading.settings and not options.as_text:
            reading.warn("option-unused", f"--{name} is not used, as it is only for {takers}.")


def _with_unused_options_noted(table: RawTable) -> RawTable:
    note_unused_options(table.reading)
    return table


def _function(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(".")
    return getattr(import_module(f"milrun.data.read.{module}"), function)


def _reading(source: str, options: ReadOptions | None, extra: str = "") -> Reading:
    reading = Reading(source, options or ReadOptions(), extra)
    decimal, encoding = reading.options.decimal, reading.options.encoding
    if decimal not in (None, *MARKS):
        raise reading.error(f"decimal is {decimal!r}, but must be 'point' or 'comma'.")
    try:
        "".encode(encoding or "utf-8")
    except LookupError as error:
        raise reading.error(
            f"there is no encoding '{encoding}'. Try utf-8, utf-16, cp1252 or shift-jis."
        ) from error
    return reading


def _not_found(path: Path, data_sets: Iterable[str], reading: Reading) -> UserError:
    beside = [str(Path(reading.source).with_name(other.name)) for other in path.parent.glob("[!.]*")]
    hint = suggest(reading.source, [*data_sets, *beside])
    remedy = hint if hint.startswith("Did") else "Give a path, or a name that `milrun list` shows."
    return reading.error(f"there is no such file, folder or data set. {remedy}")


def _check_file(path: Path, known: Format, reading: Reading) -> None:
    if path.is_dir() and _function("parquet.parts_of")(path):
        return
    if not path.is_file():
        raise reading.error("it is not a regular file. Save the data to a file first.")
    if path.stat().st_size == 0:
        raise reading.no_instances("the file is empty.")
    check_file_size(path.stat().st_size, reading)
    if known.is_text and (why := why_not_read(path) or other_formats.why_not_text(path)):
        raise reading.error(why)
    if path.suffix.lower() == ".gz" and not known.is_text:
        raise reading.error("only text files are read gzipped. Unpack it first.")
