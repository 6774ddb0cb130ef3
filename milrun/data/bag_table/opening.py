"""A cohort with a file for each bag: its table is made first, so that only the files in use are opened."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.data.bag_table.bag_table import PART, TITLE, BagTable
from milrun.data.bag_table.building import table_of_files, with_ids_as_column, with_name_columns
from milrun.data.bag_table.joining import JoinRule, join_to_files
from milrun.data.bag_table.keys import key_for_files
from milrun.data.bag_table.label_tables import LabelTable, merge_label_tables
from milrun.data.bag_table.selection import SKIP, leave_out
from milrun.data.journal import Journal
from milrun.data.read.cohorts import RawFiles, read_bag_files
from milrun.data.read.folders import Listing
from milrun.data.read.names import finder
from milrun.data.read.reading import ReadOptions, listed
from milrun.data.read.table import RawTable
from milrun.data.spec import DataSpec


def cohort_table(
    listing: Listing, tables: Sequence[RawTable], spec: DataSpec, rule: JoinRule, journal: Journal
) -> tuple[BagTable, LabelTable | None]:
    """The files with their rows of the label tables, if there are any, and those tables merged."""
    bags = with_name_columns(table_of_files(listing, journal), spec, journal)
    if not tables:
        return with_ids_as_column(bags, journal), None
    find, labels = finder(listing.aliases), merge_label_tables(tables, spec, journal)
    has_header = (
        "bag" in labels.written or "label" in labels.written or not any(map(find, labels.written.names))
    )
    if len(tables) == 1 and not has_header:
        labels = LabelTable.of(tables[0], headed=False)
    key = key_for_files(labels, find, bags, spec)
    if key.set_column is not None:
        text = f"The files are named in column '{key.header}', and the bags in '{key.set_column}'."
        journal.note("column-chosen", text, key.header)
    bags = join_to_files(bags, labels, key, rule, journal)
    return bags if bags.id_column else with_ids_as_column(bags, journal), labels


def open_files(
    bags: BagTable, listing: Listing, options: ReadOptions, skip: bool, journal: Journal
) -> tuple[BagTable, RawFiles]:
    """Open the table's files, and number its parts as the result does. `skip` allows empty files."""
    parts = bags.cells(PART)[bags.firsts].tolist()
    titles = [str(Path("" if listing.is_list else journal.source, listing.names[part])) for part in parts]
    paths = [listing.files[part] for part in parts]
    files = read_bag_files(paths, titles, replace(options, sheet=None, bag=None), journal.source)
    names = bags.cells(TITLE)[bags.firsts[files.empty]].tolist()
    if names and not skip:
        verb = "is" if len(names) == 1 else "are"
        raise journal.error(
            f"{listed(names, 10)} {verb} empty. A bag needs an instance: skip such files with {SKIP}."
        )
    bags = leave_out(bags, np.isin(bags.owners, files.empty), "Empty files", journal, names)
    return bags.with_columns({PART: bags.owners}), files
