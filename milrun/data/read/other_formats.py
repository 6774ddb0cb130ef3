"""Formats that milrun knows but does not read: the name of each, and how to convert it."""

from pathlib import Path

_AS_TABLE = "Save it as CSV or Parquet, with a row for each instance"
_IN_PANDAS = _AS_TABLE + ": in Python, pandas.{}(path).to_csv('data.csv', index=False)."

# Endings: (what the file is, the remedy).
_KNOWN = {
    ".pkl .pickle .joblib .ckpt": (
        "a pickle, which can run code, so milrun never loads it",
        "Save the data as CSV or .npz.",
    ),
    ".xls .xlsb .ods .numbers": ("a kind of workbook that is not read", "Save it as .xlsx or CSV."),
    ".zip .z .tar .tgz .bz2 .xz .7z .zst .rar .lz4": ("an archive", "Unpack it first."),
    ".rds .rda .rdata .qs .fst": (
        "an R data file",
        "In R, open it and save the table with write.csv(table, 'data.csv', row.names = FALSE).",
    ),
    ".json .jsonl .ndjson .geojson": ("JSON", _IN_PANDAS.format("read_json")),
    ".feather .arrow .ipc": ("an Arrow (Feather) file", _IN_PANDAS.format("read_feather")),
    ".orc": ("an ORC file", _IN_PANDAS.format("read_orc")),
    ".dta": ("a Stata file", _IN_PANDAS.format("read_stata")),
    ".sav .zsav": ("an SPSS file", _IN_PANDAS.format("read_spss")),
    ".sas7bdat .xpt": ("a SAS file", _IN_PANDAS.format("read_sas")),
    ".xml": ("XML", _IN_PANDAS.format("read_xml")),
    ".xrff .bsi": ("one of Weka's other formats", "In Weka, save it as .arff."),
    ".avro": ("an Avro file", f"{_AS_TABLE}."),
    ".sqlite .sqlite3 .db .duckdb .mdb .accdb": ("a database", "Export its table as CSV."),
    ".pdf .doc .docx .html .htm": ("a document", "Copy its table to a spreadsheet, and save that as CSV."),
    ".loom": ("a Loom file", "In Python, anndata.io.read_loom(path).write_h5ad('cells.h5ad')."),
    ".h5seurat": ("a Seurat file", "In R, SeuratDisk::Convert(path, dest = 'h5ad')."),
    ".h5mu": ("a MuData file", "In Python, mudata.read_h5mu(path)['rna'].write_h5ad('cells.h5ad')."),
    ".zarr": ("a Zarr store", "Save its arrays as .npz, or, if it holds AnnData, save that as .h5ad."),
    ".mtx": (
        "a Matrix Market file",
        "Read it with scipy.io.mmread, and save `features`, `bag_ids` and `labels` with numpy.savez.",
    ),
    ".safetensors": ("a safetensors file", "Read it with safetensors.numpy.load_file, and use numpy.savez."),
    ".tfrecord .tfrecords": ("a TFRecord file", "Save each bag's features with numpy.save."),
    ".nc .jld .jld2": ("a NetCDF or Julia file", "Save `features`, `bag_ids` and `labels` as .npz or .h5."),
    ".libsvm .svmlight": (
        "LIBSVM text, which has no bags",
        "Start each line with instance:bag:label, and give it the ending .svm.",
    ),
    ".lmd": ("a cytometer's list-mode file", "Export each sample as .fcs."),
    ".wsp": ("a FlowJo workspace", "Export each sample as .fcs."),
    ".svs .ndpi .mrxs .scn .czi .vsi .tif .tiff .qptiff .png .jpg .jpeg .dcm .nii": (
        "an image",
        "milrun reads features, not pixels. Compute them first, with `milrun featurize images FOLDER`.",
    ),
    ".sdf": ("a file of molecules", "Compute its features first, with `milrun featurize molecules FILE`."),
    ".mol .mol2 .pdb": (
        "a file of molecules",
        "Save them as one .sdf file, for `milrun featurize molecules`.",
    ),
    ".fasta .fa .fastq": ("a file of sequences", "Compute their features first, with a tool such as ESM."),
    ".milrun": ("a saved model, not data", "Give it to `milrun predict` with --model."),
}
_ALSO_USED_FOR_TEXT = (".dta", ".db", ".sav", ".doc", ".sdf")
_ENDING_OF_START = {
    b"PK\x03\x04": ".zip",
    b"\x1f\x8b": ".gz",
    b"BZh91AY": ".bz2",
    b"\xfd7zXZ": ".xz",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"\x89HDF": ".h5",
    b"\x93NUMPY": ".npy",
    b"PAR1\x15": ".parquet",
    b"ARROW1\0": ".arrow",
    b"MATLAB 5.0 MAT": ".mat",
    b"FCS2.0  ": ".fcs",
    b"FCS3.0  ": ".fcs",
    b"FCS3.1  ": ".fcs",
    b"FCS3.2  ": ".fcs",
    b"SQLite format 3\0": ".sqlite",
    b"\x80\x04\x95": ".pkl",
    b"\x80\x05\x95": ".pkl",
    b"%PDF-": ".pdf",
    b"\x89PNG": ".png",
    b"<stata_dta>": ".dta",
}


def why_not_read(path: Path, ending: str) -> str | None:
    """Give a sentence to follow the file's name, if `ending` is that of a format that is not read."""
    if ending in _ALSO_USED_FOR_TEXT and path.is_file() and _is_plain_table(path):
        return None
    return _described(ending)


def why_not_text(path: Path) -> str | None:
    """Give a sentence to follow the name of a text file whose first bytes are those of another format."""
    start = _start(path)
    true = next((ending for magic, ending in _ENDING_OF_START.items() if start.startswith(magic)), None)
    if true is None or true == path.suffix.lower():
        return None
    if true == ".zip":
        return "it is a zip archive or a workbook. Unpack it, or give it the ending .xlsx."
    return _described(true) or f"it is a {true} file under another ending. Add {true} to its name."


def _described(ending: str) -> str | None:
    known = (f"it is {name}. {remedy}" for keys, (name, remedy) in _KNOWN.items() if ending in keys.split())
    return next(known, None)


def _is_plain_table(path: Path) -> bool:
    start = _start(path)
    return b"\0" not in start and b"V2000" not in start and b"V3000" not in start  # Those mark molecules.


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError:  # Its reader will say why.
        return b""
