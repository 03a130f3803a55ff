"""Exports small PyTorch models, trains them with the burnish program, and checks the files with ONNX Runtime."""

import json
import warnings

import numpy as np
import onnxruntime
import torch
from cli_support import burnish

import onnx


def export(module, path, *inputs, names=("x",), free=True, **options):
    """With the TorchScript exporter, whose files most users have."""
    axes = {name: {0: "batch"} for name in (*names, "out")} if free is True else free or None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {"input_names": list(names), "output_names": ["out"], "dynamic_axes": axes, **options}
        torch.onnx.export(module.eval(), inputs, path, dynamo=False, **options)


def session(path, optimize=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def agrees(path, tolerance=1e-5, **inputs):
    """Checks that the file is valid, and that ONNX Runtime gives what burnish does. Gives the outputs by name."""
    onnx.checker.check_model(path, full_check=True)
    np.savez("agrees.npz", **inputs)
    burnish(f"run {path} --data agrees.npz --out agrees-out.npz")
    ours = dict(np.load("agrees-out.npz"))
    for name, theirs in zip(ours, session(path).run(list(ours), inputs), strict=True):
        if isinstance(theirs, list):  # scikit-learn's maps from class to score
            theirs = np.array([list(row.values()) for row in theirs], np.float32)
        assert ours[name].shape == theirs.shape
        np.testing.assert_allclose(ours[name], theirs, atol=tolerance * np.abs(theirs).max(), rtol=0)
    return ours


def score(path, data, options=""):
    return json.loads(burnish(f"eval {path} --data {data} --json {options}").stdout)


def inspect(path):
    return json.loads(burnish(f"inspect {path} --json").stdout)


def sgd_losses(module, loss, steps, rate, parameters=None):
    """The losses of PyTorch's plain gradient descent on one batch."""
    optimizer = torch.optim.SGD(parameters or module.parameters(), lr=rate)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        losses.append(value.item())
    return losses


def descent(steps, rate):
    return (
        f"--optimizer sgd --lr {rate} --steps {steps} --batch-size 1000 --no-shuffle --log log.jsonl --out tuned.onnx"
    )


def pictures(count=24, classes=3, size=8):
    """Learnable: each class is bright in a band of its own. Also saved as data.npz."""
    y = torch.arange(count) % classes
    x = torch.randn(count, 3, size, size)
    for row, label in enumerate(y):
        x[row, label % 3, :, : size // (1 + label // 3)] += 2
    np.savez("data.npz", x=x.numpy(), y=y.numpy())
    return x, y


def small_cnn(classes=3):
    nn = torch.nn
    features = [nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 3, stride=2, padding=1), nn.ReLU()]
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes))


def function(body, **parts):
    """A module from a function of itself and its inputs."""
    module = type("Net", (torch.nn.Module,), {"forward": body})()
    for name, part in parts.items():
        setattr(module, name, part)
    return module
