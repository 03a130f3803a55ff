"""Operators, opsets and settings that ONNX's node tests lack, against ONNX Runtime."""

import burnish
import numpy as np
import pytest
from gradient_check import check_gradients, is_differentiable
from oracle_cases import CASES, NEWER_CASES


@pytest.mark.parametrize("name", CASES)
def test_values(name, device):
    case = CASES[name]
    outputs = burnish.load(case.model.SerializeToString(), threads=1, device=device).run(case.inputs)
    for ours, theirs in zip(outputs.values(), case.oracle(), strict=True):
        tolerance = 1e-5 * np.abs(theirs).max() if theirs.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if is_differentiable(case.model)])
def test_gradients(name, device):
    check_gradients(CASES[name].model, CASES[name].inputs, device)


@pytest.mark.parametrize("name", NEWER_CASES)
def test_gradients_of_newer_operators(name, device):
    check_gradients(NEWER_CASES[name].model, NEWER_CASES[name].inputs, device)
