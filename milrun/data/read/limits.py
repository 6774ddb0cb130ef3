"""The largest inputs that milrun reads. Each is far above real use, and is checked before memory is taken."""

from milrun.core.resources import format_bytes, installed_memory, memory_budget
from milrun.data.read.reading import Reading

GIGABYTE = 10**9
MAX_BYTES = 32 * GIGABYTE  # Of a file, and of what it unpacks to.
MAX_EXPANSION = 300  # Unpacked size over packed size, once past FREE_BYTES.
FREE_BYTES = 256 * 10**6
MAX_FEATURES = 100_000
MAX_LINE = 16 * 10**6  # Characters in a row of a text table.
MAX_VALUES = 4 * 10**9
MAX_DOWNLOAD = 256 * 10**6

_FEWER = "Use fewer instances or features."
_SPARE_COLUMNS = 100  # A table may have this many besides its features.


def check_file_size(size: int, reading: Reading) -> None:
    if size > MAX_BYTES:
        raise reading.error(
            f"the file is {size / GIGABYTE:,.1f} GB, over the limit of {MAX_BYTES // GIGABYTE} GB. {_FEWER}"
        )


def check_unpacked_size(size: int, packed_size: int, reading: Reading) -> None:
    allowed = min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * packed_size))
    if size > allowed:
        raise reading.error(
            f"it unpacks to more than {allowed / 10**6:,.0f} MB, the limit for a compressed file of its "
            "size. If it really is your data, save it uncompressed."
        )


def check_width(columns: int, reading: Reading) -> None:
    if columns > MAX_FEATURES + _SPARE_COLUMNS:
        raise reading.error(
            f"it has {columns:,} features, over the limit of {MAX_FEATURES:,}. "
            "Select or project features first, and check that each instance is a row."
        )


def check_shape(instances: int, features: int, reading: Reading) -> None:
    """Refuse a matrix that is too large to hold as doubles."""
    check_width(features, reading)
    values, shape = instances * features, f"{instances:,} instances of {features:,} features"
    if values > MAX_VALUES:
        raise reading.error(f"{shape} are over the limit of {MAX_VALUES:,} values. {_FEWER}")
    if 8 * values > GIGABYTE and 8 * values > (memory := installed_memory()) / 2:
        raise reading.error(
            f"{shape} take {8 * values / GIGABYTE:,.1f} GB, over the limit of half this machine's "
            f"{memory / GIGABYTE:,.1f} GB of memory. {_FEWER}"
        )


def check_memory(n_bytes: int, what: str, reading: Reading) -> None:
    """Refuse something that must be held whole, such as one bag, if it is beyond the memory budget."""
    if n_bytes > FREE_BYTES and n_bytes > (budget := memory_budget()):
        raise reading.error(
            f"{what} takes {format_bytes(n_bytes)}, over the memory budget of {format_bytes(budget)}. "
            f"{_FEWER} If the machine has that much memory, raise MILRUN_MEMORY."
        )
