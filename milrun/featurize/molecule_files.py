"""Reading molecules from a table of SMILES or an SDF, and writing their bags as one .npz file."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, noted
from milrun.core.workspace import atomic_path
from milrun.data.formats import read_cells
from milrun.data.spec import DataSpec
from milrun.data.tables.instances import Request, listed
from milrun.data.tables.names import name_key
from milrun.data.text import open_text
from milrun.featurize.molecules import MoleculeBag, MoleculeError, feature_names, parse
from milrun.featurize.recipes import MoleculeRecipe

_SDF_ENDINGS = {".sdf", ".sd", ".mol"}
_TITLE = "title"  # The column that holds the first line of each record of an SDF.
_NAME_HEADERS = (
    "bag", "bag_id", "molecule", "molecule_id", "molecule_name", "mol_id", "compound", "compound_id",
    "compound_name", "molecule_chembl_id", "chembl_id", "id", "name", _TITLE,
)  # fmt: skip
_CELLS_TRIED = 20
_OWN_ARRAYS = {
    "features", "feature_names", "bag_ids", "instance_names", "recipe", "smiles", "coords",
}  # fmt: skip


@dataclass(frozen=True)
class MoleculeTable:
    """Molecules as they were typed, with the other columns of their file."""

    ids: list[str]
    smiles: list[str]
    places: list[str]  # Such as "row 7", for messages.
    columns: dict[str, list[str]]
    findings: list[Finding] = field(default_factory=list)


def read_molecules(spec: DataSpec, smiles_column: str | None) -> MoleculeTable:
    """Read a table or an SDF. Of `spec`, this uses the bags' column and the options on how text is stored."""
    path, findings = Path(spec.path), []
    request = Request(spec, spec.path)
    if _SDF_ENDINGS & {ending.lower() for ending in path.suffixes}:
        with open_text(path, request) as text:
            smiles, columns = _sdf_records(text.read())
        places = [f"record {k + 1}" for k in range(len(smiles))]
        headers = list(columns)
    else:
        names, rows, records = read_cells(path, request)
        headers = _distinct(names)
        columns = {header: [record[k].strip() for record in records] for k, header in enumerate(headers)}
        places = [f"row {row}" for row in rows]
        header = _named(smiles_column, "--smiles", headers, path) or _smiles_header(columns, path)
        if smiles_column is None and name_key(header) != "smiles":
            findings.append(noted("smiles-column", f"The structures are read from '{header}'.", header))
        smiles = columns[header] if spec.bag == header else columns.pop(header)
    if not smiles:
        raise UserError(f"{path} holds no molecules.")
    if header := _named(spec.bag, "--bag", headers, path) or _name_header(columns):
        ids = _checked_ids(columns.pop(header), header, places, path)
    else:
        ids = [f"{path.name.partition('.')[0]}-{place.split()[1]}" for place in places]
        text = f"No column names each molecule, so they are called {ids[0]} and so on. --bag names one."
        findings.append(noted("molecules-unnamed", text))
    return MoleculeTable(ids, smiles, places, columns, findings)


def write_molecules(
    path: Path, table: MoleculeTable, bags: dict[int, MoleculeBag], recipe: MoleculeRecipe
) -> list[Finding]:
    """Write these bags, keyed by their positions in the table. Returns notes on renamed columns."""
    columns = {"smiles": [bag.smiles for bag in bags.values()]}
    findings = []
    for header, cells in table.columns.items():
        name = f"given_{header}" if header.lower() in _OWN_ARRAYS else header
        if name != header:
            text = f"The column '{header}' is saved as '{name}', since the file has its own of that name."
            findings.append(noted("molecule-column-renamed", text, header))
        columns[name] = [cells[position] for position in bags]
    scaffold = "scaffold"
    if scaffold in map(name_key, columns):
        scaffold = "murcko_scaffold"
        text = f"The table has a column 'scaffold', so the computed one is saved as '{scaffold}'."
        findings.append(noted("molecule-column-renamed", text, "scaffold"))
    columns[scaffold] = [bag.scaffold for bag in bags.values()]
    columns["bag_ids"] = [table.ids[position] for position in bags]
    # Not np.savez, which keeps some names for its own arguments and needs all the arrays at once.
    with (
        atomic_path(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in _arrays(list(bags.values()), columns, recipe):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return findings


def _arrays(
    bags: list[MoleculeBag], columns: dict[str, list[str]], recipe: MoleculeRecipe
) -> Iterator[tuple[str, NDArray[Any]]]:
    yield "features", np.concatenate([bag.features for bag in bags])
    yield "feature_names", np.array(feature_names(recipe))
    yield "instance_names", np.array([name for bag in bags for name in bag.names])
    yield "recipe", np.array(recipe.to_text("rdkit"))
    sizes = [len(bag.names) for bag in bags]
    for name, cells in columns.items():
        yield name, np.repeat(cells, sizes)


def _sdf_records(text: str) -> tuple[list[str], dict[str, list[str]]]:
    """Each record's SMILES, empty if it cannot be read, and the titles and data fields as columns."""
    supplier = Chem.SDMolSupplier()
    smiles, records = [], []
    with rdBase.BlockLogs():
        supplier.SetData(text, sanitize=False)  # Faulty chemistry is reported later, with its reason.
        for position in range(len(supplier)):
            fields = {_TITLE: supplier.GetItemText(position).partition("\n")[0].strip()}
            if (molecule := supplier[position]) is not None:
                fields |= {name: molecule.GetProp(name).strip() for name in molecule.GetPropNames()}
                if Chem.SanitizeMol(molecule, catchErrors=True) == Chem.SANITIZE_NONE:
                    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
            smiles.append("" if molecule is None else Chem.MolToSmiles(molecule))
            records.append(fields)
    headers = dict.fromkeys(header for fields in records for header in fields)
    columns = {header: [fields.get(header, "") for fields in records] for header in headers}
    return smiles, {header: cells for header, cells in columns.items() if any(cells)}


def _distinct(headers: Sequence[str]) -> list[str]:
    """Give an empty or repeated header its column's position."""
    return [
        header if header and header not in headers[:k] else f"{header or 'column'}_{k + 1}"
        for k, header in enumerate(headers)
    ]


def _named(wanted: str | int | None, flag: str, headers: list[str], path: Path) -> str | None:
    """The header that a flag names, by its text or by its position from 1."""
    if wanted is None or wanted in headers:
        return wanted  # type: ignore[return-value]
    by_key = {name_key(header): header for header in headers}
    by_position = {str(k + 1): header for k, header in enumerate(headers)}
    if header := by_key.get(name_key(str(wanted))) or by_position.get(str(wanted)):
        return header
    raise UserError(f"{path} has no column '{wanted}' for {flag}. {suggest(wanted, headers)}")


def _smiles_header(columns: dict[str, list[str]], path: Path) -> str:
    """The column headed so, or else the only one that holds SMILES."""
    headed = [header for header in columns if name_key(header) == "smiles"]
    with rdBase.BlockLogs():
        found = headed or [header for header, cells in columns.items() if _holds_smiles(cells)]
    if len(found) == 1:
        return found[0]
    problem = f"several columns hold SMILES: {listed(found)}" if found else "no column is headed 'smiles'"
    raise UserError(
        f"{path}: {problem}. Name one with --smiles COLUMN. Its headers are: {listed(columns, 20)}."
    )


def _holds_smiles(cells: list[str]) -> bool:
    def is_molecule(cell: str) -> bool:
        try:
            return parse(cell).GetNumAtoms() > 2  # Codes such as N, F and NO are valid SMILES too.
        except MoleculeError:
            return False

    tried = [cell for cell in cells if cell][:_CELLS_TRIED]
    return 2 * sum(map(is_molecule, tried)) > len(tried)


def _name_header(columns: dict[str, list[str]]) -> str | None:
    """The likeliest of the usual headers whose column gives each molecule a name of its own."""
    by_key = {
        name_key(header): header
        for header, cells in columns.items()
        if name_key(header) == "bag" or len(set(cells) - {""}) == len(cells)
    }
    return next((by_key[key] for key in map(name_key, _NAME_HEADERS) if key in by_key), None)


def _checked_ids(ids: list[str], header: str, places: list[str], path: Path) -> list[str]:
    """Two rows of one name would merge into one bag."""
    places_of = defaultdict(list)
    for name, place in zip(ids, places, strict=True):
        places_of[name].append(place)
    if "" in places_of:
        raise UserError(
            f"{path}: '{header}' is empty in {listed(places_of[''])}. Name each molecule, or give another "
            "column with --bag."
        )
    if repeated := [f"{name!r} ({listed(rows)})" for name, rows in places_of.items() if len(rows) > 1]:
        raise UserError(
            f"{path}: '{header}' repeats {listed(repeated, 4)}. Each row becomes a bag, so it needs its own "
            "name. Average repeated measurements, or give another column with --bag."
        )
    return ids
