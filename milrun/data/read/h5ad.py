"""AnnData, in memory or as an .h5ad file: a matrix holds the features, and `obs` describes each cell."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from milrun.core.errors import suggest
from milrun.data.read.array_files import checked_sparse
from milrun.data.read.frames import cells_of
from milrun.data.read.limits import check_memory, check_shape, check_unpacked_size, check_width
from milrun.data.read.reading import Reading, listed, quoted
from milrun.data.read.table import Hint, RawColumn, RawTable, kind_of

_POSITIONS = ("obsm/coords", "obsm/spatial")
_GENE_ALIASES = ("gene_ids", "gene_symbols", "feature_name")  # Columns of `var`, from scanpy and CELLxGENE.
_VALUES_SEEN = 100_000  # In telling counts from other values.


class _Stored(NamedTuple):
    """One of an AnnData's matrices, which is read only if it is chosen."""

    shape: tuple[int, ...]
    read: Callable[[], Any]
    read_var: Callable[[], pd.DataFrame] | None = None


def read_h5ad(path: Path, reading: Reading) -> RawTable:
    kind = "AnnData .h5ad"
    with reading.parsing("an AnnData file"):
        anndata, h5py = reading.library("anndata"), reading.library("h5py")
        with h5py.File(path, "r") as file:
            _check_storage(file, path, reading)
            if not isinstance(file["obs"], h5py.Group):  # Before anndata 0.7, no part can be read alone.
                return read_anndata_object(anndata.read_h5ad(path), reading, kind)

            def load(key: str) -> Any:
                parts = file[key].values() if isinstance(file[key], h5py.Group) else [file[key]]
                check_memory(sum(getattr(part, "nbytes", 0) for part in parts), f"its {key}", reading)
                return anndata.io.read_elem(file[key])

            def stored(key: str, var: str | None) -> _Stored:
                item = file[key]
                shape = getattr(item, "shape", None) or item.attrs.get(
                    "shape", item.attrs.get("h5sparse_shape", ())
                )
                return _Stored(
                    tuple(map(int, shape)), partial(load, key), partial(load, var) if var else None
                )

            matrices = {"X": stored("X", "var")} if "X" in file else {}
            matrices |= {"raw": stored("raw/X", "raw/var")} if "raw/X" in file else {}
            matrices |= {f"layers/{key}": stored(f"layers/{key}", "var") for key in file.get("layers", ())}
            matrices |= {f"obsm/{key}": stored(f"obsm/{key}", None) for key in file.get("obsm", ())}
            return _table(kind, matrices, partial(load, "obs"), reading)


def read_anndata_object(cells: Any, reading: Reading, kind: str = "an AnnData") -> RawTable:
    def stored(matrix: Any, var: pd.DataFrame | None) -> _Stored:
        read = getattr(matrix, "to_memory", lambda: matrix)  # The object may be backed by its file.
        return _Stored(matrix.shape, read, None if var is None else lambda: var)

    matrices = {} if cells.X is None else {"X": stored(cells.X, cells.var)}
    matrices |= {} if cells.raw is None else {"raw": stored(cells.raw.X, cells.raw.var)}
    matrices |= {f"layers/{key}": stored(cells.layers[key], cells.var) for key in cells.layers if key}
    matrices |= {f"obsm/{key}": stored(cells.obsm[key], None) for key in cells.obsm}
    with reading.parsing("an AnnData"):
        return _table(kind, matrices, lambda: cells.obs, reading)


def _table(
    kind: str, matrices: dict[str, _Stored], read_obs: Callable[[], pd.DataFrame], reading: Reading
) -> RawTable:
    """Make a table of the columns of obs, the matrix, the positions and the cells' names, in that order."""
    key = _choose_matrix(matrices, reading)
    matrix, names, aliases = _read_matrix(key, matrices[key], reading)
    obs, name = read_obs(), key.rpartition("/")[2]
    if not len(obs):
        raise reading.no_instances()
    if len(obs) != matrix.shape[0]:
        raise reading.error(f"its {key} has {matrix.shape[0]:,} rows for {len(obs):,} cells. Save it again.")
    columns: list[RawColumn] = []
    cells = {}

    def add(header: str, values: Any, hint: Hint, reason: str) -> None:
        cells[len(columns)] = values
        columns.append(RawColumn(header, len(columns), kind_of(values), hint, reason))

    for position, header in enumerate(obs.columns):
        add(str(header), cells_of(obs.iloc[:, position]), "aside", "a column of obs")
    taken = {column.name for column in columns}
    slots = {len(columns) + k: k for k in range(len(names))}
    columns += [
        RawColumn(
            f"{gene} (in {name})" if gene in taken else gene,
            position,
            "number",
            "feature",
            f"a column of {name}",
            (),
            name,
            others,
        )
        for position, gene, others in zip(slots, names, aliases, strict=True)
    ]
    place = _add_positions(matrices, key, add)
    index = str(obs.index.name) if obs.index.name and obs.index.name not in taken else "obs_names"
    add(index, obs.index.to_numpy(object), "instance_name", "the cells' names")
    if unused := [other.rpartition("/")[2] for other in matrices if other not in (key, place)]:
        reading.note("matrix", f"The features are {name}. --matrix chooses another: {listed(unused, 12)}.")
    declared = {"counts": True} if _are_counts(matrix) else {}
    return RawTable(
        kind,
        reading,
        tuple(columns),
        np.arange(len(obs)) + 1,
        matrix,
        slots,
        cells,
        declared=declared,
        one_bag=True,
    )


def _choose_matrix(matrices: dict[str, _Stored], reading: Reading) -> str:
    wanted = reading.options.matrix or reading.options.trained.get("matrix") or "X"
    found = [wanted] if wanted in matrices else [key for key in matrices if key.rpartition("/")[2] == wanted]
    if len(found) > 1:
        raise reading.error(
            f"both a layer and obsm have a {quoted(wanted)}. Give --matrix {' or '.join(found)}."
        )
    if not found:
        hint = suggest(wanted, (key.rpartition("/")[2] for key in matrices)) if matrices else "It has none."
        raise reading.error(f"it has no matrix {quoted(wanted)}, so name one with --matrix. {hint}")
    reading.settings["matrix"] = wanted
    return found[0]


def _read_matrix(key: str, stored: _Stored, reading: Reading) -> tuple[Any, list[str], list[tuple[str, ...]]]:
    """Give the matrix, dense or CSR, with each column's name and its other names."""
    check_width(stored.shape[1] if len(stored.shape) == 2 else 0, reading)
    matrix, name = stored.read(), key.rpartition("/")[2]
    headers = [str(header) for header in matrix.columns] if isinstance(matrix, pd.DataFrame) else None
    matrix = checked_sparse(matrix) if hasattr(matrix, "toarray") else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise reading.error(f"its {name} is not a matrix of numbers. Choose another with --matrix.")
    if isinstance(matrix, np.ndarray):
        check_shape(len(matrix), matrix.shape[1], reading)
    if stored.read_var is None:
        names = headers or [f"{name}[{k}]" for k in range(matrix.shape[1])]
        return matrix, names, [()] * len(names)
    from anndata.utils import make_index_unique

    var = stored.read_var()
    if len(var) != matrix.shape[1]:
        raise reading.error(
            f"its {name} has {matrix.shape[1]:,} columns for {len(var):,} names. Save it again."
        )
    others = [var[column].astype(str).tolist() for column in _GENE_ALIASES if column in var]
    aliases: list[Any] = list(zip(*others, strict=True)) if others else [()] * len(var)
    return matrix, make_index_unique(var.index.astype(str)).tolist(), aliases


def _add_positions(
    matrices: dict[str, _Stored], chosen: str, add: Callable[[str, Any, Hint, str], None]
) -> str | None:
    """Add the cells' positions as two columns, and give the key of the matrix that holds them."""
    for key in _POSITIONS:
        if key in matrices and key != chosen and matrices[key].shape[1:] == (2,):
            pairs, name = np.asarray(matrices[key].read()), key.rpartition("/")[2]
            if pairs.dtype.kind in "iuf" and np.isfinite(pairs).all():
                add(f"{name}[0]", pairs[:, 0], "x", "positions in obsm")
                add(f"{name}[1]", pairs[:, 1], "y", "positions in obsm")
                return key
    return None


def _are_counts(matrix: Any) -> bool:
    stored = matrix if isinstance(matrix, np.ndarray) else matrix.data
    seen = stored.flat[:: max(1, stored.size // _VALUES_SEEN)]
    is_whole = bool(
        np.isfinite(seen).all() and (seen >= 0).all() and (seen == np.round(seen.astype(float))).all()
    )
    return is_whole and bool((seen > 1).any())


def _check_storage(file: Any, path: Path, reading: Reading) -> None:
    h5py, sizes = reading.library("h5py"), []
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    for name, link in links.items():
        item = None if isinstance(link, h5py.ExternalLink) else file[name]
        if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
            raise reading.error(f"its {quoted(name)} is kept in another file. Save it as one file.")
        sizes.append(getattr(item, "nbytes", 0))
    check_unpacked_size(sum(sizes), path.stat().st_size, reading)
