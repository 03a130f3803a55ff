"""The newest onnx release's node tests, and the attributes of its schemas and of ONNX Runtime's."""

import fnmatch

import newest_onnx
import operator_table
import pytest
import standard_cases
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

pytestmark = pytest.mark.skipif(not newest_onnx.FOLDER.is_dir(), reason="`make test` installs the newest onnx")


def test_only_the_known_node_tests_fail():
    results = newest_onnx.ask("node_tests")
    known = standard_cases.KNOWN_FAILURES | standard_cases.NEWEST_FAILURES
    explained = {name for pattern in known for name in fnmatch.filter(results["failures"], pattern)}
    assert {name: why for name, why in results["failures"].items() if name not in explained} == {}
    assert all(fnmatch.filter(results["failures"], pattern) for pattern in standard_cases.NEWEST_FAILURES)
    passing = results["count"] - len(results["failures"])
    assert f"onnx {results['version']}, {passing} of {results['count']} pass" in operator_table.PAGE.read_text()


def test_every_attribute_of_a_supported_operator_is_declared():
    declared = operator_table.registered()
    contributed = [(f"{s.domain}.{s.name}", 1, s.attributes) for s in get_all_operator_schema()]
    for name, _, attributes in newest_onnx.ask("schemas") + contributed:
        assert name not in declared or set(attributes) - {"consumed_inputs"} <= declared[name], name
