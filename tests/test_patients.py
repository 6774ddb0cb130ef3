"""The one check that a patient is not both trained on and scored."""

import pytest

from milrun.core.errors import UserError
from milrun.core.patients import patient_marks, refuse_shared_patients, seen_in_training


def test_ids_match_in_any_case_and_molecules_only_in_their_own():
    marks = patient_marks(["PT004", "C12", "c1ccccc1", ""], None)
    names = ["pt004 ", "c12", "PT005", "C1CCCCC1", "c1ccccc1", ""]
    assert seen_in_training(marks, 6, names).tolist() == [True, True, False, False, True, False]


def test_a_shared_name_in_any_column_is_refused_and_named():
    marks = patient_marks(["north", "south"], ["p1", "p2"])
    refuse_shared_patients(marks, ["east"], ["p3"])
    with pytest.raises(UserError, match="p2"):
        refuse_shared_patients(marks, ["east", "east"], ["p3", "p2"])
