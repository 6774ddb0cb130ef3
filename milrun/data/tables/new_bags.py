"""Which bags a file of new bags holds, when it lacks the training data's bag column."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.data.tables.columns import is_position
from milrun.data.tables.features import choose_features
from milrun.data.tables.instances import InstanceTable, Request
from milrun.data.tables.names import name_key
from milrun.data.tables.roster import BAG_ROLES


def with_bags_named(table: InstanceTable, name: str, request: Request) -> InstanceTable:
    """A saved model that learnt from bags takes a file with no bag column as one bag, called `name`."""
    if not request.expects_bags or not len(table.values):
        return table
    if "bag" in table.texts:
        _note_other_column(table, request)
        return table
    # Rows with different labels or patients are no one bag.
    if any(len(set(table.texts.get(role, ()))) > 1 for role in BAG_ROLES):
        return table
    if not request.is_for_trained_model:  # Beside the training data, programs rely on a bag for each row.
        request.warn(
            "There is no bag column, so each row is predicted alone, though the training data has bags. "
            "If the file is one bag, put it in a folder or give it a column headed bag."
        )
        return table
    # This refuses a column that looks like the names of several bags.
    choose_features(table, np.zeros(len(table.values), np.intp), request)
    note_one_bag(name, request)
    return replace(table, texts=table.texts | {"bag": [name] * len(table.values)})


def note_one_bag(name: str, request: Request) -> None:
    request.note(
        f"There is no bag column, so {Path(request.source).name} is one bag, '{name}'. "
        "If it holds several, name their column with --bag."
    )


def _note_other_column(table: InstanceTable, request: Request) -> None:
    asked, columns = request.spec.bag, table.columns
    found = columns.names[columns.bag] if columns and columns.bag is not None else table.arrays.get("bag")
    if found and asked is not None and not is_position(asked) and name_key(str(asked)) != name_key(found):
        request.note(f"There is no column '{asked}', so the bags are named in '{found}'.")
