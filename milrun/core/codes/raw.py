"""The codes of what making bags from raw data, and showing them, report."""

CODES: dict[str, str] = {
    "smiles-column": "No column is headed `smiles`, so the only one that holds SMILES was used.",
    "molecules-unnamed": "No column names the molecules, so they are named after their rows.",
    "molecule-column-renamed": "A column's name is one that the featurized file needs, so it was changed.",
    "molecules-skipped": "Molecules that could not be read were left out, as `--skip-unmatched` asks.",
    "salts-removed": "Counter-ions, solvents or other components were removed from some molecules.",
}
