"""Both modes of differentiation, on each of ONNX's node tests that has a derivative."""

import pytest
import standard_cases
from gradient_check import check_gradients


@pytest.mark.parametrize("name", standard_cases.differentiable_names())
def test_gradients(name, device):
    model = standard_cases.load_model(name)
    check_gradients(model, standard_cases.load_inputs(name, model), device)
