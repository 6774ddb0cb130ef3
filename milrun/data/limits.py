"""The largest inputs that milrun reads. Each is far above real use, and is checked before the work."""

from milrun.core.resources import installed_memory
from milrun.data.tables.instances import Request

GIGABYTE = 10**9
MAX_BYTES = 32 * GIGABYTE  # Of a file, and of what it unpacks to.
MAX_EXPANSION = 300  # Unpacked size over packed size, once past FREE_BYTES.
FREE_BYTES = 256 * 10**6
MAX_FEATURES = 100_000
MAX_LINE = 16 * 10**6  # Characters in a row of a text table.
MAX_VALUES = 4 * 10**9
MAX_DOWNLOAD = 256 * 10**6


def check_file_size(size: int, request: Request) -> None:
    if size > MAX_BYTES:
        raise request.error(
            f"the file is {size / GIGABYTE:,.1f} GB, over the limit of {MAX_BYTES // GIGABYTE} GB. "
            "Use fewer instances or features."
        )


def check_unpacked_size(size: int, packed_size: int, request: Request) -> None:
    allowed = min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * packed_size))
    if size > allowed:
        raise request.error(
            f"it unpacks to more than {allowed / 10**6:,.0f} MB, the limit for a compressed file of its "
            "size. If it really is your data, save it uncompressed."
        )


def check_shape(instances: int, features: int, request: Request) -> None:
    if features > MAX_FEATURES:
        raise request.error(
            f"it has {features:,} features, over the limit of {MAX_FEATURES:,}. "
            "Select or project features first, and check that each instance is a row."
        )
    values = instances * features
    if values > MAX_VALUES:
        raise request.error(
            f"{instances:,} instances of {features:,} features are over the limit of {MAX_VALUES:,} values. "
            "Use fewer instances or features."
        )
    if 8 * values > GIGABYTE and 8 * values > (memory := installed_memory()) / 2:
        raise request.error(
            f"{instances:,} instances of {features:,} features take {8 * values / GIGABYTE:,.1f} GB, "
            f"over the limit of half this machine's {memory / GIGABYTE:,.1f} GB of memory. "
            "Use fewer instances or features."
        )
