"""Small ONNX models and data sets for the command-line tests."""

import numpy as np
import pytest
from cli_support import save_model


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def mlp(rng):
    """mlp.onnx, with 6 features and 3 classes, and 50 learnable samples in data.npz. Gives the weights."""
    shapes = {"w1": (6, 8), "b1": (8,), "w2": (8, 3), "b2": (3,)}
    weights = {name: (0.5 * rng.standard_normal(shape)).astype(np.float32) for name, shape in shapes.items()}
    save_model(
        "mlp.onnx",
        """(float[N,6] x) => (float[N,3] logits) {
            a = Gemm(x, w1, b1)
            h = Tanh(a)
            logits = Gemm(h, w2, b2) }""",
        weights,
    )
    x = rng.standard_normal((50, 6)).astype(np.float32)
    np.savez("data.npz", x=x, y=x[:, :3].argmax(1))
    return weights


@pytest.fixture
def cnn(rng):
    """cnn.onnx, with 3x8x8 images and 4 classes, and 12 samples in images.npz."""
    shapes = {"filters": (5, 3, 3, 3), "bias": (5,), "head": (80, 4)}
    weights = {name: (0.3 * rng.standard_normal(shape)).astype(np.float32) for name, shape in shapes.items()}
    save_model(
        "cnn.onnx",
        """(float[N,3,8,8] image) => (float[N,4] logits) {
            c = Conv<pads=[1,1,1,1]>(image, filters, bias)
            r = Relu(c)
            p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
            f = Flatten(p)
            logits = MatMul(f, head) }""",
        weights,
    )
    np.savez("images.npz", x=rng.standard_normal((12, 3, 8, 8)).astype(np.float32), y=rng.integers(0, 4, 12))
    return weights


@pytest.fixture
def line(rng):
    """line.onnx, which gives one number for 6 features. Gives its weight."""
    weight = rng.standard_normal((6, 1)).astype(np.float32)
    save_model("line.onnx", "(float[N,6] x) => (float[N,1] out) { out = MatMul(x, w) }", {"w": weight})
    return weight
