"""Common PyTorch layers and habits whose exports could be taken for something else."""

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses
from onnxruntime import quantization
from torch import nn
from torch.nn import functional
from tuning_support import descent, export, function, inspect, sgd_losses


def test_a_group_norm_trains_only_its_own_parameters():
    model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.GroupNorm(2, 4), nn.Tanh(), nn.ConvTranspose1d(4, 2, 3))
    x, y = torch.randn(2, 6, 2, 9)
    export(model, "model.onnx", x)
    np.savez("data.npz", x=x.numpy(), y=y.numpy())
    burnish(f"train model.onnx --data data.npz {descent(3, 0.1)}")
    expected = sgd_losses(model, lambda: functional.mse_loss(model(x), y), 3, 0.1)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)


@pytest.mark.parametrize("free", [True, False])
def test_a_final_squeeze_takes_a_batch_of_one(free):
    model, x, y = function(lambda self, x: self.fc(x).squeeze(), fc=nn.Linear(4, 1)), torch.randn(4, 4), torch.randn(4)
    export(model, "model.onnx", x[: 2 if free else 1], free=free)
    np.savez("data.npz", x=x.numpy(), y=y.numpy())
    options = "--optimizer sgd --lr 0.1 --batch-size 3 --no-shuffle --validate data.npz --log log.jsonl"
    burnish(f"train model.onnx --data data.npz {options} --out tuned.onnx")
    batches = iter([slice(3), slice(3, 4)])
    expected = sgd_losses(model, lambda: (model(x[(rows := next(batches))]) - y[rows]).square().mean(), 2, 0.1)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)


def test_the_scales_of_dynamically_quantised_weights_stay_fixed():
    export(nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3)), "float.onnx", torch.randn(2, 3, 4))
    quantization.quantize_dynamic("float.onnx", "model.onnx", per_channel=True)
    weights = inspect("model.onnx")["weights"]
    assert [weight["shape"] for weight in weights if weight["name"].endswith("_scale")] == [[5], [3]]
    assert [weight["name"] for weight in weights if weight["trains"]] == ["0.bias", "2.bias"]
