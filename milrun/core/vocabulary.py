"""All the words that milrun knows in headers and cells, as data. Ask with `header in LABEL`.

A word is the last resort for a guess: what a file declares, its values and the user's options come first.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(maxsize=1 << 16)  # Each of a thousand files may have the same thousand headers.
def plain_words(text: str) -> str:
    """Write a header in lower case with spaces between its words, so that SlideID is `slide id`."""
    spaced = re.sub(r"(?<=[a-z])(?=I[Dd]s?$)|[\s_.-]+", " ", unicodedata.normalize("NFC", text))
    return " ".join(spaced.split()).casefold()


@dataclass(frozen=True)
class Words:
    """A set of words or phrases, given as a regular expression for their plain spelling."""

    pattern: str
    spelling: Callable[[str], str] = plain_words

    def __contains__(self, text: str) -> bool:
        return re.fullmatch(self.pattern, self.spelling(text)) is not None

    def __or__(self, other: "Words") -> "Words":
        return Words(f"{self.pattern}|{other.pattern}", self.spelling)


# Headers of names and numbers that are no measurements.
_NUMBERED = r"( ?(name|number|no|nr|num|index|idx|id))?"
_PERSON = "patient|subject|case|donor|participant"
PATIENT = Words(rf"({_PERSON}){_NUMBERED}")
BAG_NAME = PATIENT | Words(
    rf"(bags?|molecule|mol|compound|slide|image|document|doc|scaffold|group|sample){_NUMBERED}|(.* )?ids?"
)
COUNTER = Words(
    rf"(instance|conformer|conformation|conf|cell|patch|fold){_NUMBERED}|(.* )?object ?number"
    r"|index|idx|unnamed: \d+( \d+)?|row ?(number|no|nr|num|id|names?)|#|index level \d"
)
ID = BAG_NAME | COUNTER
INDEX_LEVEL = Words(r"level \d")  # pandas names an index so, but people also name measurements so.
METADATA = Words(r"metadata .*")
INSTANCE_NAME = Words(r"(instance|conformer|conformation|cell|patch|tile|fragment) ?(name|id)|barcodes?")
IMAGE = Words(rf"(image|roi|fov|core|region){_NUMBERED}s?")  # One of several in a bag.
SMILES = Words(".*smiles.*")
SPLIT = Words("split|set|subset|partition")
SPLIT_PART = Words("train|training|val|valid|validation|test|testing")

# Headers of targets. LIKELY_LABEL is what a table's label is often called, and LABEL what no feature is.
LIKELY_LABEL = Words("labels?|class|target|y|outcome|species|diagnosis|bag labels?")
LABEL = Words(
    r"labels?( .*)?|.* labels?|y true|ground ?truth"
    r"|((inst|instance|bag|patch|tile|cell|slide|true) ?)?(label|class|target|outcome|diagnosis|truth)"
)
INSTANCE_LABEL = Words("instance labels?")
_ENDPOINT = r"(os|dfs|pfs|rfs|dss|efs|pfi|dfi|surv|survival|overall survival|follow ?up|fu|event)"
TIME = Words(rf"({_ENDPOINT} ?)?(time|days|months|years)( to .*)?|duration|survival|{_ENDPOINT}")
EVENT = Words(
    rf"({_ENDPOINT} ?|vital )?(events?|status|censored|censorship|censor|cnsr)"
    rf"|dead|death|deceased|{_ENDPOINT}"
)
OUTCOME = LABEL | TIME | EVENT
# Headers under which 1 means that there was no event, or else that there was one.
MARKS_NO_EVENT = Words(
    r".*(censor|cnsr|alive|living|survived|survivor|free\b(?! survival)).*"
    r"|(no|not|non|without) ?(event|dead|death|relapse|recurr|progress).*|(overall )?survival"
)
MARKS_EVENT = Words(r"(.* )?(events?|dead|death|deceased|died|relapsed?|recurrence|progression)( .*)?")

# Headers of positions. Programs that count rows and columns put the row, which is y, first.
_POSITION = (
    r"(coords?|pos|position|centroid|cent(er|re)|location|spatial|global|local|tile|patch|cell|px|pixel|[uμ]m"
    r"|min(imum)?|max(imum)?|area ?shape|bounding ?box)"
)
X_AXIS = Words(rf"({_POSITION} ?)*x( ?{_POSITION})*|centroid 1|(array|pxl) col( in fullres)?")
Y_AXIS = Words(rf"({_POSITION} ?)*y( ?{_POSITION})*|centroid 0|(array|pxl) row( in fullres)?")

# Cells with no value. A GAP can be nothing else, but NA may be North America, and "unknown" a class.
GAP = Words(
    r"\??|\[(not \w+|unknown|discrepancy|pending|completed)\]|'--|#(value!|div/0!|ref!|name\?|num!)",
    str.casefold,
)
LIKELY_GAP = GAP | Words("na|n/a|#n/a|nan|null|<na>")
POSSIBLE_GAP = LIKELY_GAP | Words(
    r"not[ _](available|reported|applicable|evaluated|evaluable|known|performed|done|tested|assessed"
    r"|determined)|unknown|missing|n\.a\.?|-+|\.|\N{EM DASH}"
)

# Cells of an event's column. The last two say what happened, whichever option names the column.
YES = Words("yes|y|true|t")
NO = Words("no|n|false|f")
HAPPENED = Words(
    r"dead|deceased|died|death|event|uncensored|observed|relapsed?|recurred|recurrence|progressed|progression"
    r"|recurred/progressed|dead with tumou?r"
)
NOT_HAPPENED = Words(r"alive|living|censored|disease ?free|no (event|relapse|recurrence|progression)")

# Classes. What is healthy or unchanged is the negative one of two, as is a denial of the other.
UNREMARKABLE = Words(
    r"(\d )?((adjacent|matched|solid tissue|healthy|normal|negative) )?"
    r"(normal|healthy|controls?|ctr?l|hc|hd|benign|negative|background|none|alive|living|survived|unaffected"
    r"|survivors?|(disease|relapse|recurrence|progression|event|tumou?r|cancer) ?free"
    r"|((?!(non|not) )\w+ )?(wt|wild ?type)|unchanged|unmutated|untreated|unstimulated|uninfected|stable"
    r"|mss|mock|sham|placebo|vehicle|dmso|baseline|inactive|decoy)"
    r"( (donor|tissue|subject|sample|volunteer|cell)s?)?"
)
AFFIRMATIVES = {
    "false": ("true",), "f": ("t",), "no": ("yes",), "n": ("y", "p"), "negative": ("positive",),
    "neg": ("pos",), "-": ("+",), "absent": ("present",), "nr": ("r",), "without": ("with",),
}  # fmt: skip
NEGATIONS = ("non", "not", "no", "in", "un")

# Headers that the audit tells apart. SOURCE is what several bags can come from, as slides from a patient.
_SOURCE = rf"({_PERSON}|pat|pt|subj|individual|person|animal|mouse|family|submitter|scaffold)s?"
_ID = r"(id|name|number|no|nr|num|code|barcode|uuid)"
SOURCE = Words(rf"{_SOURCE}|(.* )?{_SOURCE} ?{_ID}|pid|mrn|eid|usubjid")
POSSIBLE_SOURCE = SOURCE | Words(rf".* {_SOURCE}")  # "stage pt" is none.
SOURCE_IN_A_NAME = Words(rf"(.* )?(p|sub|{_SOURCE})( ?\d+){{1,2}}|tcga \w\w \w{{4}}")
STRUCTURE = SMILES | Words(".*(scaffold|murcko).*")  # Its cells' case has a meaning.
ORIGIN = Words(  # Where or how a bag was made.
    r".*(site|cent(re|er)|hospital|institut|scanner|batch|plate|cohort|source"
    r"|\b(lab|run|clinic|country|origin|stain|device|machine|vendor|operator|protocol|dataset|tss)\b).*"
)
CLINICAL = Words(
    r".*(stag(e|ing)|grad(e|ing)|histolog|subtype|patholog|gleason|metasta|therap|treatment|smok|menopaus"
    r"|(primary|tumou?r|anatomic(al)?|disease) (site|location|type|size)|oncotree"
    r"|\b(age|sex|gender|race|ethnicity|bmi|ecog|tnm|icd|[cp]?[tnm]|ajcc|isup|laterality|egfr)\b).*"
)
ATTRIBUTE = ORIGIN | CLINICAL | Words(r"(.* )?(type|date|year|split|fold)( .*|id|\d+)?")
OTHER_OUTCOME = OUTCOME | Words(
    r".*(surviv|death|dead|censor|relaps|recurr|progress|respon|remission|outcome|mutat|\b(mut|status)\b).*"
)
TRAIT_VALUE = YES | NO | Words("0|1|pos|neg|positive|negative|mut|wt|mutant|mutated|wild ?type|high|low")
