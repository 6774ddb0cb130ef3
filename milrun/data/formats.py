"""Which reader a file goes to. Readers are imported late, as most need pandas or SciPy."""

from importlib import import_module
from pathlib import Path

from milrun.core.errors import suggest
from milrun.data import other_formats
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.limits import check_file_size
from milrun.data.readers.parquet_parts import is_one_table
from milrun.data.tables.instances import InstanceTable, Request

_DELIMITED = "delimited.read_delimited"
READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], _DELIMITED),
    ".data": "delimited.read_uci",
    ".arff": "arff.read_arff",
    ".svm": "svm.read_svm",
    **dict.fromkeys([".xlsx", ".xlsm"], "excel.read_excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet.read_parquet"),
    ".mat": "matlab.read_matlab",
    ".npz": "arrays.read_npz",
    ".npy": "arrays.read_npy",
    **dict.fromkeys([".h5", ".hdf5"], "arrays.read_hdf5"),
    **dict.fromkeys([".pt", ".pth"], "pytorch.read_pytorch"),
    ".fcs": "fcs.read_fcs",
    ".h5ad": "h5ad.read_h5ad",
}
_TEXT_READERS = ("delimited", "arff", "svm")


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def why_not_read(path: Path) -> str | None:
    """If it is of a known format that milrun does not read: a sentence with its name and a remedy."""
    return other_formats.why_not_read(path, ending(path))


def read_table(path: Path, request: Request) -> InstanceTable:
    module, _, function = _reader(path, request).partition(".")
    return getattr(import_module(f"milrun.data.readers.{module}"), function)(path, request)


def read_cells(path: Path, request: Request) -> tuple[tuple[str, ...], list[int], list[list[str]]]:
    """A small table as text: its headers, and the number and the cells of each row that is not empty."""
    from milrun.data.readers.header import text_rows

    module = _reader(path, request).partition(".")[0]
    if module not in ("delimited", "excel", "parquet"):
        raise request.error("this must be a table: CSV, TSV, xlsx or Parquet.")
    return text_rows(import_module(f"milrun.data.readers.{module}").read_records(path, request), request)


def _reader(path: Path, request: Request) -> str:
    if not path.exists():
        beside = [str(Path(request.source).with_name(p.name)) for p in path.parent.glob("[!.]*")]
        hint = suggest(request.source, [*CATALOGUE, *beside])
        remedy = hint if hint.startswith("Did") else "Give a path, or a name that `milrun list` shows."
        raise request.error(f"there is no such file, folder or data set. {remedy}")
    if path.is_dir() and is_one_table(path, request):
        return READERS[".parquet"]
    if not path.is_file():
        raise request.error("it is not a regular file. Save the data to a file first.")
    if path.stat().st_size == 0:
        raise request.error("the file is empty.")
    check_file_size(path.stat().st_size, request)
    reader = READERS.get(ending(path), _DELIMITED)
    if reader.startswith(_TEXT_READERS) and (why := why_not_read(path) or other_formats.why_not_text(path)):
        raise request.error(why)
    if path.suffix.lower() == ".gz" and not reader.startswith(_TEXT_READERS):
        raise request.error("only text files are read gzipped. Unpack it first.")
    if request.spec.decimal not in (None, "point", "comma"):
        raise request.error(f"decimal is {request.spec.decimal!r}, but must be 'point' or 'comma'.")
    try:
        "".encode(request.spec.encoding or "utf-8")
    except LookupError as error:
        raise request.error(
            f"there is no encoding '{request.spec.encoding}'. Try utf-8, utf-16, cp1252 or shift-jis."
        ) from error
    return reader
