"""Which axis of a model's output holds the classes, where its shape does not tell."""

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses
from torch import nn
from torch.nn import functional
from tuning_support import descent, export, function, sgd_losses

SIDE = 5


def transposed(layer):
    return function(lambda self, x: self.layer(x).transpose(1, 2), layer=layer)


@pytest.mark.parametrize(
    ("make", "axis"),
    [
        (lambda: nn.Linear(SIDE, SIDE), 2),
        (lambda: nn.Sequential(nn.Linear(SIDE, SIDE, bias=False), nn.LogSoftmax(2)), 2),
        (lambda: nn.Conv1d(SIDE, SIDE, 3, padding=1), 1),
        (lambda: transposed(nn.Linear(SIDE, SIDE)), 1),
    ],
)
def test_as_many_positions_as_classes(make, axis):
    model, x, y = make(), torch.randn(6, SIDE, SIDE), torch.randint(SIDE, (6, SIDE))
    export(model, "model.onnx", x)
    np.savez("data.npz", x=x.numpy(), y=y.numpy())
    burnish(f"train model.onnx --data data.npz {descent(3, 0.5)}")
    expected = sgd_losses(model, lambda: functional.cross_entropy(model(x).movedim(axis, 1), y), 3, 0.5)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)
