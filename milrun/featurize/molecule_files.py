"""Reading molecules from a table of SMILES or an SDF, and writing their bags as one .npz file."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from milrun.core.errors import suggest
from milrun.core.findings import Finding, noted
from milrun.core.workspace import atomic_path
from milrun.data.read.formats import ending, read_table, stem
from milrun.data.read.names import find_name, name_key
from milrun.data.read.reading import Reading, ReadOptions, listed
from milrun.data.read.text import open_text
from milrun.data.spec import DataSpec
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
    findings: list[Finding]


def read_molecules(spec: DataSpec, smiles_column: str | None) -> MoleculeTable:
    """Read a table, an SDF or a .smi file. Of `spec`, this uses the path, bag, encoding and sheet."""
    path = Path(spec.path)
    expected = (smiles_column or "smiles",)
    options = ReadOptions(spec.encoding, spec.sheet, header=True, expected=expected, as_text=True)
    reading = Reading(spec.path, options)
    if ending(path) in _SDF_ENDINGS:
        with open_text(path, reading) as text:
            smiles, columns = _sdf_records(text.read())
        unit, numbers, headers = "record", list(range(1, len(smiles) + 1)), list(columns)
    else:
        numbers, columns = _smi_rows(path, reading) if ending(path) == ".smi" else _table_rows(path, reading)
        unit, headers = "row", list(columns)
        header = _named(smiles_column, "--smiles", headers, reading) or _smiles_header(columns, reading)
        smiles = (
            columns[header] if _named(spec.bag, "--bag", headers, reading) == header else columns.pop(header)
        )
    if not smiles:
        raise reading.error("it holds no molecules.")
    places = [f"{unit} {number}" for number in numbers]
    if name_header := _named(spec.bag, "--bag", headers, reading) or _name_header(columns):
        ids = _checked_ids(columns.pop(name_header), name_header, places, reading)
    else:
        ids = [f"{stem(path)}-{number}" for number in numbers]
        remedy = "Give --bag COLUMN if one should."
        reading.note(
            "molecules-unnamed", f"No column names each molecule, so {places[0]} is {ids[0]}. {remedy}"
        )
    return MoleculeTable(ids, smiles, places, columns, reading.findings)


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


def _table_rows(path: Path, reading: Reading) -> tuple[list[int], dict[str, list[str]]]:
    """The rows' numbers and the columns. An empty or repeated header gets its column's position."""
    table = read_table(path, reading.options, reading.source)
    reading.findings.extend(table.findings)
    columns: dict[str, list[str]] = {}
    for position, column in enumerate(table.columns):
        is_usable = column.name and column.name not in columns
        header = column.name if is_usable else f"{column.name or 'column'}_{position + 1}"
        columns[header] = table.text(position).tolist()
    return table.rows.tolist(), columns


def _smi_rows(path: Path, reading: Reading) -> tuple[list[int], dict[str, list[str]]]:
    """Each line of a .smi file has a SMILES, and may have a name after it. A header is optional."""
    with open_text(path, reading) as text:
        lines = {number: line.strip().split(maxsplit=1) for number, line in enumerate(text, 1)}
    rows = {number: words for number, words in lines.items() if words and name_key(words[0]) != "smiles"}
    names = ["".join(words[1:]) for words in rows.values()]
    return list(rows), {"smiles": [words[0] for words in rows.values()]} | (
        {"name": names} if any(names) else {}
    )


def _named(wanted: str | int | None, flag: str, headers: list[str], reading: Reading) -> str | None:
    """The header that a flag names, by its text or by its position from 1."""
    if wanted is None:
        return None
    numbered = [position for position in range(len(headers)) if str(position + 1) == str(wanted)]
    if found := find_name(str(wanted), headers) or numbered:
        return headers[found[0]]
    raise reading.error(f"there is no column '{wanted}' for {flag}. {suggest(wanted, headers)}")


def _smiles_header(columns: dict[str, list[str]], reading: Reading) -> str:
    """The column headed so, or else the only one that holds SMILES."""
    if headed := [header for header in columns if name_key(header) == "smiles"]:
        return headed[0]
    with rdBase.BlockLogs():
        found = [header for header, cells in columns.items() if _holds_smiles(cells)]
    if len(found) == 1:
        reading.note("smiles-column", f"The structures are read from '{found[0]}'.")
        return found[0]
    problem = f"several columns hold SMILES: {listed(found)}" if found else "no column is headed 'smiles'"
    raise reading.error(f"{problem}. Name one with --smiles COLUMN. Its headers are: {listed(columns, 20)}.")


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


def _checked_ids(ids: list[str], header: str, places: list[str], reading: Reading) -> list[str]:
    """Two rows of one name would merge into one bag."""
    places_of = defaultdict(list)
    for name, place in zip(ids, places, strict=True):
        places_of[name].append(place)
    if "" in places_of:
        raise reading.error(
            f"'{header}' is empty in {listed(places_of[''])}. Name each molecule, or give another "
            "column with --bag."
        )
    if repeated := [f"{name!r} ({listed(rows)})" for name, rows in places_of.items() if len(rows) > 1]:
        raise reading.error(
            f"'{header}' repeats {listed(repeated, 4)}. Each row becomes a bag, so it needs its own "
            "name. Average repeated measurements, or give another column with --bag."
        )
    return ids
