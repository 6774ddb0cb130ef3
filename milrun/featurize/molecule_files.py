"""Reading molecules from a table of SMILES or an SDF, and writing their bags as one .npz file."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, noted, warned
from milrun.core.vocabulary import GAP
from milrun.core.workspace import atomic_path
from milrun.data.cells import loose_number
from milrun.data.read.formats import ending, read_table, stem
from milrun.data.read.names import find_name, name_key
from milrun.data.read.reading import Reading, ReadOptions, listed, quoted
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
# The findings that the file carries, so that each report and model that is made from it repeats them.
_CHANGES = ("molecules-skipped", "salts-removed", "replicates-averaged", "replicates-differ")
_RESERVED = {
    "features",
    "feature_names",
    "bag_ids",
    "instance_names",
    "recipe",
    "findings",
    "smiles",
    "coords",
}


@dataclass(frozen=True)
class MoleculeTable:
    """Molecules as they were typed, with the other columns of their file."""

    source: str  # What messages call the file.
    ids: list[str]
    smiles: list[str]
    places: list[str]  # Such as "row 7", for messages.
    columns: dict[str, list[str]]
    findings: list[Finding]


def read_molecules(spec: DataSpec, smiles_column: str | None, has_replicates: bool = False) -> MoleculeTable:
    """Read a table, an SDF or a .smi file. Of `spec`, this uses the path, bag, encoding and sheet."""
    path = Path(spec.path)
    expected = (smiles_column or "smiles",)
    options = ReadOptions(spec.encoding, spec.sheet, header=True, expected=expected, as_text=True)
    reading = Reading(spec.path, options)
    if ending(path) in _SDF_ENDINGS:
        with open_text(path, reading) as file:
            smiles, columns = _sdf_records(file.read())
        unit, numbers, headers = "record", list(range(1, len(smiles) + 1)), list(columns)
    else:
        numbers, columns = _smi_rows(path, reading) if ending(path) == ".smi" else _table_rows(path, reading)
        unit, headers = "row", list(columns)
        header = _named(smiles_column, "--smiles", headers, reading) or _smiles_header(columns, reading)
        is_also_name = _named(spec.bag, "--bag", headers, reading) == header
        smiles = columns[header] if is_also_name else columns.pop(header)
    if not smiles:
        raise reading.error("it holds no molecules.")
    places = [f"{unit} {number}" for number in numbers]
    if name_header := _named(spec.bag, "--bag", headers, reading) or _name_header(columns, has_replicates):
        ids = columns.pop(name_header)
        if unnamed := [place for place, name in zip(places, ids, strict=True) if not name]:
            raise reading.error(
                f"'{name_header}' is empty in {listed(unnamed)}. Name each molecule, or give another column "
                "with --bag."
            )
    else:
        ids = [f"{stem(path)}-{number}" for number in numbers]
        likely = next((header for header, cells in columns.items() if _could_be_names(cells)), None)
        remedy = f" If '{likely}' does, give it with --bag." if likely else ""
        text = f"No column is known to name the molecules, so {places[0]} is {ids[0]}.{remedy}"
        reading.note("molecules-unnamed", text)
    table = MoleculeTable(spec.path, ids, smiles, places, columns, reading.findings)
    if not has_replicates:
        _refuse_repeated_names(table, range(len(ids)), "If they are replicates, add --average.")
    return table


def averaged(
    table: MoleculeTable, bags: dict[int, MoleculeBag]
) -> tuple[MoleculeTable, dict[int, MoleculeBag]]:
    """Merge the rows of each standardised structure into the first of them. Numbers get their mean."""
    rows_of = defaultdict(list)
    for row, bag in bags.items():
        rows_of[bag.smiles].append(row)
    firsts = [rows[0] for rows in rows_of.values()]
    _refuse_repeated_names(table, firsts, "Their structures differ, so they are no replicates.")
    replicates = [rows for rows in rows_of.values() if len(rows) > 1]
    columns, findings = {header: list(cells) for header, cells in table.columns.items()}, list(table.findings)
    if replicates:
        names = listed(quoted(table.ids[rows[0]]) for rows in replicates)
        text = f"Rows of one structure became one molecule, with the mean of their numbers: {names}."
        findings.append(noted("replicates-averaged", text))
    for header, cells in columns.items():
        emptied = []
        for rows in replicates:
            merged = _merged_cell([cells[row] for row in rows])
            cells[rows[0]] = merged or ""
            if merged is None:
                emptied.append(quoted(table.ids[rows[0]]))
        if emptied:
            text = f"'{header}' is left empty where replicates differ and are not numbers: {listed(emptied)}."
            findings.append(warned("replicates-differ", text, header))
    return replace(table, columns=columns, findings=findings), {row: bags[row] for row in firsts}


def write_molecules(
    path: Path, table: MoleculeTable, bags: dict[int, MoleculeBag], recipe: MoleculeRecipe
) -> list[Finding]:
    """Write these bags, keyed by their positions in the table, and its findings. Notes renamed columns."""
    columns = {"smiles": [bag.smiles for bag in bags.values()]}
    findings = []
    for header, cells in table.columns.items():
        name = f"given_{header}" if header.lower() in _RESERVED else header
        if name != header:
            text = f"The column '{header}' is saved as '{name}', since the file needs that name."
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
        for name, array in _arrays(list(bags.values()), columns, recipe, table.findings):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return findings


def _arrays(
    bags: list[MoleculeBag], columns: dict[str, list[str]], recipe: MoleculeRecipe, findings: list[Finding]
) -> Iterator[tuple[str, NDArray[Any]]]:
    yield "features", np.concatenate([bag.features for bag in bags])
    yield "feature_names", np.array(feature_names(recipe))
    yield "instance_names", np.array([name for bag in bags for name in bag.names])
    yield "recipe", np.array(recipe.to_text("rdkit"))
    yield "findings", np.array(json.dumps([f.to_json() for f in findings if f.code in _CHANGES]))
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
    columns = {"smiles": [words[0] for words in rows.values()]}
    return list(rows), (columns | {"name": names} if any(names) else columns)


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


def _name_header(columns: dict[str, list[str]], has_replicates: bool) -> str | None:
    """The likeliest of the usual headers whose column gives each molecule a name."""
    by_key = {
        name_key(header): header
        for header, cells in columns.items()
        if name_key(header) == "bag" or (all(cells) and (has_replicates or len(set(cells)) == len(cells)))
    }
    return next((by_key[key] for key in map(name_key, _NAME_HEADERS) if key in by_key), None)


def _could_be_names(cells: list[str]) -> bool:
    """Whether a column is text that mostly differs from row to row."""
    return 2 * len({cell for cell in cells if loose_number(cell) is None}) > len(cells)


def _refuse_repeated_names(table: MoleculeTable, rows: Iterable[int], remedy: str) -> None:
    """Two molecules of one name would be read as one bag."""
    places_of = defaultdict(list)
    for row in rows:
        places_of[table.ids[row]].append(table.places[row])
    if repeated := [f"{quoted(name)} ({listed(at)})" for name, at in places_of.items() if len(at) > 1]:
        raise UserError(
            f"{table.source}: several molecules have one name: {listed(repeated, 4)}. {remedy} To keep them "
            "apart, rename them or give another column with --bag."
        )


def _merged_cell(cells: list[str]) -> str | None:
    """The one value of these cells, or the mean of their numbers, or else None. Gaps do not count."""
    filled = [cell for cell in cells if cell not in GAP]
    if len(set(filled)) < 2:
        return (filled or cells)[0]
    numbers = [number for cell in filled if (number := loose_number(cell)) is not None]
    return f"{np.mean(numbers):.12g}" if len(numbers) == len(filled) else None
