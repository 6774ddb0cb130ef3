"""What a column's header says about it, whatever the format."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

LABEL_NAMES = ("label", "labels", "class", "target", "y", "outcome", "species", "diagnosis", "bag label")
SPLIT_WORDS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
_BAG_NAME = re.compile(
    r"(bags?|molecule|mol|compound|slide|image|patient|subject|case|document|doc|scaffold|group|sample)"
    r"( ?(name|number|no|nr|num|index|idx|id))?|(.* )?ids?"
)
_INSTANCE_NAME = re.compile(
    r"(instance|conformer|conformation|conf|cell|patch|fold)( ?(name|number|no|nr|num|index|idx|id))?"
    r"|index|idx|unnamed: \d+( \d+)?|row ?(number|no|nr|num|id|names?)|#|index level \d"
)
_LABEL_NAME = re.compile(
    r"labels?( .*)?|.* labels?|y true|ground ?truth"
    r"|((inst|instance|bag|patch|tile|cell|slide|true) ?)?(label|class|target|outcome|diagnosis|truth)"
)
_ENDPOINT = r"(os|dfs|pfs|rfs|dss|efs|pfi|dfi|surv|survival|overall survival|follow ?up|fu|event)"
_TIME_NAME = re.compile(rf"({_ENDPOINT} ?)?(time|days|months|years)( to .*)?|duration|survival|{_ENDPOINT}")
_EVENT_NAME = re.compile(
    rf"({_ENDPOINT} ?|vital )?(events?|status|censored|censorship|censor|cnsr)"
    rf"|dead|death|deceased|{_ENDPOINT}"
)
_POSITION_WORDS = r"(coords?|pos|position|centroid|cent(er|re)|location|tile|patch|cell|px|pixel|um)"
_AXIS_NAME = re.compile(rf"(?:{_POSITION_WORDS} ?)*(?P<axis>[xy])(?: ?{_POSITION_WORDS})*")


@lru_cache(maxsize=1 << 16)  # Each of a thousand files may have the same thousand headers.
def name_key(name: str) -> str:
    """What two spellings of one header share: case, padding and the word separator do not count."""
    return re.sub(r"[\s_.]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def find_name(name: str, names: Sequence[str]) -> list[int]:
    exact = [position for position, other in enumerate(names) if other == name]
    key = name_key(name)
    return exact or [position for position, other in enumerate(names) if other and name_key(other) == key]


def may_name_bags(name: str) -> bool:
    return bool(_BAG_NAME.fullmatch(_words(name)))


def is_id_name(name: str) -> bool:
    return may_name_bags(name) or is_counter_name(name)


def is_counter_name(name: str) -> bool:
    return bool(_INSTANCE_NAME.fullmatch(name_key(name)))


def is_level_name(name: str) -> bool:
    """pandas gives such names to an index that has none, but so do people to measurements."""
    return bool(re.fullmatch(r"level \d", name_key(name)))


def is_split_name(name: str) -> bool:
    return name_key(name) in ("split", "set", "subset", "partition")


def is_label_name(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(_words(name)))


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(_words(name)))


def is_event_name(name: str) -> bool:
    return bool(_EVENT_NAME.fullmatch(_words(name)))


def axis_of(name: str) -> str | None:
    """x or y, for a header such as x, tile_x or Centroid Y."""
    found = _AXIS_NAME.fullmatch(_words(name))
    return found["axis"] if found else None


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=I[Dd]s?$)|-", " ", name))
