"""What the read step hands on: the data's cells and its label tables, with no roles yet."""

from collections.abc import Iterable
from dataclasses import dataclass

from milrun.core.cache import Cache
from milrun.data.headers import split_list
from milrun.data.read.folders import Listing
from milrun.data.read.reading import ReadOptions
from milrun.data.read.table import RawTable
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec, is_position


@dataclass(frozen=True, eq=False)
class RawData:
    name: str
    content: RawTable | Listing  # One table of instances, or a file for each bag, none of them opened yet.
    options: ReadOptions  # For opening those files.
    label_tables: tuple[RawTable, ...] = ()  # Those that the user gave.
    inner_table: RawTable | None = None  # A folder's own labels.csv, or the list of the bags' files.
    cache: Cache | None = None  # For scanning bags that stay on disk.
    cores: int = 1


def read_options(spec: DataSpec, schema: Schema | None = None) -> ReadOptions:
    """What a reader needs to know of the options, and of the training data if these are new bags."""
    of_bags: Iterable[str] = spec.columns_of_bags
    if spec.labels:  # Their positions then count in the label table.
        of_bags = [column for column in of_bags if not is_position(column)]
    others = [spec.bag, spec.instance_label, *spec.coords, *spec.drop]
    expected = ["bag", "label", *of_bags, *split_list(others), *(str(c) for c in others if c is not None)]
    trained, width, bag = {}, None, spec.bag
    if schema is not None:
        # A position that served the training file may hold a feature in this one.
        expected = [column for column in (*expected, *schema.roles.values()) if not is_position(column)]
        trained = {"new bags": True, **schema.settings}  # Never empty, even for a model fitted on arrays.
        width, bag = len(schema.read_features) + len(split_list(spec.drop)), bag or schema.roles.get("bag")
    return ReadOptions(
        spec.encoding,
        spec.sheet,
        spec.decimal,
        spec.header,
        spec.matrix,
        spec.compensate,
        tuple(dict.fromkeys(expected)),
        bag,
        trained=trained,
        trained_width=width,
    )
