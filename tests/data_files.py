"""Small data files for the tests of reading."""

from pathlib import Path

import pytest

from milrun.core.errors import UserError
from milrun.data.loading import load

CLEAN = """\
bag,label,x,y
007,yes,1.5,-2
007,yes,0.25,1200.5
7,no,3,4
NA,no,-0.5,6
Müller,yes,7,8
"""
CLEAN_CONTENT = {
    "007": ("yes", [[1.5, -2], [0.25, 1200.5]]),
    "7": ("no", [[3, 4]]),
    "NA": ("no", [[-0.5, 6]]),
    "Müller": ("yes", [[7, 8]]),
}


def saved(content, name="data.csv"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def content_of(data):
    """Each bag's label and instances, by id."""
    labels = [data.classes[code] for code in data.codes] or [None] * len(data.ids)
    return {name: (label, bag.tolist()) for name, label, bag in zip(data.ids, labels, data.bags, strict=True)}


def refusal(path, **options):
    with pytest.raises(UserError) as caught:
        load(path, **options)
    return str(caught.value)


def notes_of(data):
    return " ".join(data.notes)


def codes_of(data, level=None):
    """The codes of a data set's findings, or of those of one level."""
    return {finding.code for finding in data.findings if level in (None, finding.level)}


def said(data, code):
    """The texts of a data set's findings with this code."""
    return " ".join(finding.text for finding in data.findings if finding.code == code)
