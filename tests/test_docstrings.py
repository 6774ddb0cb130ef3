import doctest
import inspect
import re

import pytest

import milrun


@pytest.mark.parametrize("name", milrun.__all__)
def test_a_public_name_documents_each_parameter_and_its_example_runs(name):
    public = getattr(milrun, name)
    text = inspect.getdoc(public)
    documented = re.findall(
        r"\w+", " ".join(re.findall(r"^(?:\*\*)?([\w, ]+?)(?: : |$)", text, re.MULTILINE))
    )
    assert "Parameters\n----------\n" in text
    if not (inspect.isclass(public) and issubclass(public, Exception)):
        assert set(inspect.signature(public).parameters) <= set(documented)
    example = doctest.DocTestParser().get_doctest(text, {name: public}, name, None, None)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
