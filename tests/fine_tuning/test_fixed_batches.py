"""Files whose batch size is fixed."""

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses
from torch import nn
from torch.nn import functional
from tuning_support import agrees, descent, export, function, pictures, sgd_losses

import onnx


def flattening():
    def forward(self, x):
        return self.fc(self.conv(x).relu().view(int(x.shape[0]), -1))

    return function(forward, conv=nn.Conv2d(3, 4, 3), fc=nn.Linear(144, 3))


def transformer():
    def forward(self, x):
        tokens = self.patches(x).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.first.expand(int(x.shape[0]), -1, -1), tokens], 1)
        return self.fc(self.attention(tokens, tokens, tokens)[0][:, 0])

    return function(
        forward,
        patches=nn.Conv2d(3, 8, 4, 4),
        first=nn.Parameter(torch.randn(1, 1, 8)),
        attention=nn.MultiheadAttention(8, 2, batch_first=True),
        fc=nn.Linear(8, 3),
    )


def recurrent():
    def forward(self, x):
        return self.fc(self.lstm(x.reshape(int(x.shape[0]), 8, 24))[0][:, -1])

    return function(forward, lstm=nn.LSTM(24, 6, batch_first=True), fc=nn.Linear(6, 3))


def resizing():
    def forward(self, x):
        return functional.interpolate(self.conv(x), size=(10, 10), mode="bilinear").mean((2, 3))

    return function(forward, conv=nn.Conv2d(3, 3, 3))


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("make", [flattening, transformer, recurrent, resizing])
def test_a_fixed_batch_is_widened_and_follows_pytorch(make, rows):
    x, y = pictures(22)
    model = make()
    export(model, "model.onnx", x[:rows], free=False)
    result = burnish(f"train model.onnx --data data.npz {descent(3, 0.1)}")
    assert "computes the same on other sizes" in result.stderr
    expected = sgd_losses(model.train(), lambda: functional.cross_entropy(model(x), y), 3, 0.1)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-4)
    before, after = onnx.load("model.onnx").graph, onnx.load("tuned.onnx").graph
    assert (before.input, before.output) == (after.input, after.output)
    agrees("tuned.onnx", x=x[:rows].numpy())


def test_a_model_that_would_mix_wider_batches_is_fed_its_own_and_accumulates():
    x, y = pictures(6)
    model = function(lambda self, x: self.fc((x - x.mean()).reshape(1, -1)), fc=nn.Linear(192, 3))
    export(model, "model.onnx", x[:1], free=False)
    result = burnish(f"train model.onnx --data data.npz {descent(3, 0.05)}")
    assert "fed 1 at a time" in result.stderr

    def loss():
        return functional.cross_entropy(torch.cat([model(row[None]) for row in x]), y)

    np.testing.assert_allclose(logged_losses(), sgd_losses(model, loss, 3, 0.05), rtol=1e-4)
    agrees("tuned.onnx", x=x[:1].numpy())
