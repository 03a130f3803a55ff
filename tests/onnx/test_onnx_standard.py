"""ONNX's own conformance tests, run by ONNX's own runner through burnish.backend."""

from unittest import mock

import burnish.backend
import onnx.backend.test
import pytest
import standard_cases


def cases():
    for kind in standard_cases.KINDS:
        for name in standard_cases.names(kind):
            reason = standard_cases.failure_reason(name)
            marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
            yield pytest.param(kind, name, id=f"{kind}/{name}", marks=marks)


class OneThread(burnish.backend.Backend):
    @classmethod
    def supports_device(cls, device):
        """The `device` fixture skips what this machine cannot run."""
        return True

    @classmethod
    def prepare(cls, model, device="CPU", **kwargs):
        return burnish.backend.prepare(model, device, threads=1)


@pytest.fixture(scope="module")
def suites():
    with mock.patch("onnx.backend.test.runner.load_model_tests", standard_cases.load_model_tests):
        return onnx.backend.test.BackendTest(OneThread).test_cases


@pytest.mark.parametrize(("kind", "name"), list(cases()))
def test_case(suites, kind, name, device):
    if device != "cpu" and standard_cases.has_strings(kind, name):
        pytest.skip("a GPU cannot compute with strings")
    title = kind.title().replace("Pytorch-", "PyTorch")
    suites[f"OnnxBackend{title}ModelTest"](f"{name}_{device}").debug()


def test_at_least_99_percent_of_the_node_cases_must_pass():
    names = standard_cases.names("node")
    assert sum(standard_cases.failure_reason(name) is None for name in names) >= 0.99 * len(names)


@pytest.mark.parametrize("kind", ["pytorch-converted", "pytorch-operator"])
def test_every_pytorch_case_must_pass(kind):
    assert not [name for name in standard_cases.names(kind) if standard_cases.failure_reason(name)]
