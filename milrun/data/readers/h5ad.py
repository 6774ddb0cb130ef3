"""AnnData's .h5ad files: `X` holds the features, and `obs` says which bag and label each cell has."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from milrun.data.limits import check_shape, check_unpacked_size
from milrun.data.readers.frames import block_rows, from_frames
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.spec import option
from milrun.data.tables.annotations import as_coords
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request, listed, quoted

_KIND = "an AnnData file"


def read_h5ad(path: Path, request: Request) -> InstanceTable:
    matrix, obs, genes, others, coords = _read_parts(path, request)
    described = [str(name) for name in obs.columns]
    names = (*described, *(f"{gene} (in X)" if gene in obs.columns else gene for gene in genes))
    # A count or an age in `obs` describes a cell or its donor, and is no feature.
    columns = _assign_roles(Columns(names, dropped=frozenset(range(len(described)))), described, request)
    if unused := [f"'{name}'" for k, name in enumerate(described) if k not in columns.roles.values()]:
        request.note(f"The features are X. Left out, as columns of obs: {listed(unused)}.")
    if others:
        request.note(f"Not used: {listed(others)}.")
    table = from_frames("AnnData .h5ad", _frames(matrix, obs), columns, request, expected_rows=len(obs))
    if coords is not None:
        table.coords = as_coords(coords[table.rows - 1])
    if "bag" not in table.texts:
        request.note("There is no bag column in obs, so the file is one bag.")
        table.texts["bag"] = [path.stem] * len(table.values)
    return table


def _read_parts(path: Path, request: Request) -> tuple[Any, pd.DataFrame, list[str], list[str], Any]:
    """X, obs, the features' names, the names of the unused matrices, and the cells' positions or None."""
    with parsing(_KIND, request):
        anndata = import_extra("anndata", request)
        _check_storage(path, request)
        cells = anndata.read_h5ad(path, backed="r")
        try:
            check_shape(cells.n_obs, cells.n_vars, request)
            if "X" not in cells.file:
                raise request.error("it has no X. Put the features there, from `layers` or `obsm`.")
            matrix = cells.X.to_memory() if hasattr(cells.X, "to_memory") else cells.X[()]
            if hasattr(matrix, "check_format"):
                matrix.check_format()  # Damaged sparse indices would write outside the dense array.
                matrix = matrix.tocsr()
            genes = anndata.utils.make_index_unique(cells.var_names.astype(str)).tolist()
            place = None if request.spec.coords else _positions_key(cells.obsm)
            others = [
                f"{part}['{key}']"
                for part in ("layers", "obsm")
                for key in getattr(cells, part)
                if key and key != place
            ]
            return matrix, cells.obs, genes, others, place and np.asarray(cells.obsm[place])
        finally:
            cells.file.close()


def _positions_key(obsm: Any) -> str | None:
    arrays = ((key, obsm.get(key)) for key in ("coords", "spatial"))
    fitting = (key for key, own in arrays if isinstance(own, np.ndarray) and own.shape[1:] == (2,))
    return next((key for key in fitting if np.isfinite(obsm[key]).all()), None)


def _check_storage(path: Path, request: Request) -> None:
    h5py, sizes = import_extra("h5py", request), []
    with h5py.File(path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            item = None if isinstance(link, h5py.ExternalLink) else file[name]
            if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                raise request.error(f"its {quoted(name)} is kept in another file. Save it as one file.")
            sizes.append(getattr(item, "nbytes", 0))
    check_unpacked_size(sum(sizes), path.stat().st_size, request)


def _assign_roles(offered: Columns, described: list[str], request: Request) -> Columns:
    columns = assign_roles(offered, replace(request, optional=request.optional | {"label"}))
    lacks_bags = columns.bag is None and "label" not in request.optional
    if lacks_bags or (columns.label is None and request.needs_label):
        role, wanted = ("bag", "bag") if lacks_bags else ("label", request.spec.label or "label")
        raise request.error(
            f"this AnnData file's obs has no column '{wanted}'. Name each cell's {role} with "
            f"{option(role, 'COLUMN')}. The columns are {listed(map(quoted, described), 12) or 'none'}."
        )
    return columns


def _frames(matrix: Any, obs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    step = block_rows(matrix.shape[1])
    for first in range(0, len(obs), step):
        block = matrix[first : first + step]
        values = pd.DataFrame(block.toarray() if hasattr(block, "toarray") else np.asarray(block))
        described = obs.iloc[first : first + step].reset_index(drop=True)
        frame = pd.concat([described, values], axis=1, ignore_index=True)
        yield frame.set_axis(range(first + 1, first + len(frame) + 1))
