"""docs/operators.md says what the registry and the tests do."""

import newest_onnx
import operator_table
import pytest


@pytest.mark.skipif(not newest_onnx.FOLDER.is_dir(), reason="`make test` installs the newest onnx")
def test_the_page_is_up_to_date():
    assert operator_table.PAGE.read_text() == operator_table.page(), "run `make docs`"


def test_every_operator_with_a_derivative_has_it_tested():
    assert set(operator_table.registered()) <= operator_table.gradient_tested() | operator_table.NO_DERIVATIVE
