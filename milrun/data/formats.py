"""Which reader a file goes to. Readers are imported late, as most need pandas or SciPy."""

from importlib import import_module
from pathlib import Path

from milrun.core.errors import suggest
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.limits import check_file_size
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
}
_TEXT_READERS = ("delimited", "arff", "svm")
_NOT_READ = {
    **dict.fromkeys(
        [".pkl", ".pickle", ".joblib", ".pt", ".pth"],
        "it is a pickle, which can run code, so milrun never loads it. Save the data as CSV or .npz.",
    ),
    **dict.fromkeys(
        [".xls", ".ods", ".numbers"], "this kind of workbook is not read. Save it as .xlsx or CSV."
    ),
    **dict.fromkeys(
        [".zip", ".z", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".zst"], "it is an archive. Unpack it first."
    ),
    **dict.fromkeys(
        [".json", ".jsonl", ".rds", ".rdata", ".feather"], "this format is not read. Save it as CSV."
    ),
}


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read_table(path: Path, request: Request) -> InstanceTable:
    if request.spec.labels and not path.is_dir():
        request.note("--labels is not used, as it is for a folder of bags. For a column, use --label.")
    reader = "folder.read_folder" if path.is_dir() else _reader(path, request)
    module, _, function = reader.partition(".")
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
    if not path.is_file():
        raise request.error("it is not a regular file. Save the data to a file first.")
    if path.stat().st_size == 0:
        raise request.error("the file is empty.")
    check_file_size(path.stat().st_size, request)
    if ending(path) in _NOT_READ:
        raise request.error(_NOT_READ[ending(path)])
    reader = READERS.get(ending(path), _DELIMITED)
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
