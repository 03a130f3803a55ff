"""--precision int8, through the command."""

import os

import numpy as np
import onnxruntime
import pytest
from cli_support import burnish, logged_losses, rejects, save_model

GRAPH = """(float[n,96] x) => (float[n,8] y) {
    a = MatMul(x, first)
    b = Tanh(a)
    c = Gemm<transB=1>(b, second)
    d = Relu(c)
    y = MatMul(d, last)
}"""
TRAIN = "train model.onnx --data data.npz --batch-size 64 --steps 12 --lr 0.01 --threads 2 --log log.jsonl"


@pytest.fixture(autouse=True)
def files(rng):
    shapes = {"first": (96, 130), "second": (80, 130), "last": (80, 8)}
    save_model("model.onnx", GRAPH, {name: rng.normal(0, 0.1, shape).astype("f4") for name, shape in shapes.items()})
    x = rng.normal(size=(64, 96)).astype(np.float32)
    np.savez("data.npz", x=x, y=x[:, :8].argmax(1))


def loss_in_onnx_runtime(path):
    data = np.load("data.npz")
    (logits,) = onnxruntime.InferenceSession(path).run(None, {"x": data["x"]})
    return np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(64), data["y"]])


def test_lora_follows_float32_and_repeats_its_bits():
    line = f"{TRAIN} --lora 4"
    result = burnish(f"{line} --precision int8 --out a.onnx", env=os.environ | {"BURNISH_VERBOSE": "1"})
    # Two products forward, and one for the gradient of the second's input.
    assert result.stderr.count("exec,cpu,MatMul,int8") >= 3 * 12 and "float32 is used" not in result.stderr
    rounded = logged_losses()
    burnish(f"{line} --precision int8 --out b.onnx")
    assert logged_losses() == rounded
    burnish(f"{line} --out c.onnx")
    assert logged_losses() != rounded and rounded[-1] < 0.8 * rounded[0]
    np.testing.assert_allclose(rounded, logged_losses(), rtol=0.01)
    np.testing.assert_allclose(loss_in_onnx_runtime("a.onnx"), loss_in_onnx_runtime("c.onnx"), rtol=0.01)


@pytest.mark.parametrize("how", ["--bits 4", "--bits 8 --data data.npz"])
def test_lora_on_a_quantised_file(how):
    burnish(f"quantize model.onnx {how} --out small.onnx")
    line = f"{TRAIN} --lora 4".replace("model.onnx", "small.onnx")
    result = burnish(f"{line} --precision int8 --out a.onnx", env=os.environ | {"BURNISH_VERBOSE": "1"})
    assert "MatMul,int8" in result.stderr
    burnish(f"{line} --out b.onnx")
    np.testing.assert_allclose(loss_in_onnx_runtime("a.onnx"), loss_in_onnx_runtime("b.onnx"), rtol=0.02)


def test_weights_that_train_are_not_rounded():
    burnish(f"{TRAIN} --precision int8 --out a.onnx")
    asked = logged_losses()
    burnish(f"{TRAIN} --out b.onnx")
    assert logged_losses() == asked


def test_check_passes_rounded_and_integer_kernels():
    burnish("check model.onnx --precision int8 --batch-size 16")
    burnish("quantize model.onnx --bits 8 --data data.npz --out small.onnx")
    assert "IntegerMatMul" in burnish("bench small.onnx --steps 1").stdout
    burnish("check small.onnx --batch-size 16")


def test_a_gpu_refuses_it():
    rejects(f"{TRAIN} --precision int8 --device cuda --out a.onnx", "only the CPU computes in int8", "bf16")
