"""The Python package as its users see it."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import burnish
import numpy as np
import pytest
import torch
from burnish import _arrays
from numpy.testing import assert_allclose, assert_array_equal

import onnx

rng = np.random.default_rng(0)
W = rng.standard_normal((4, 3)).astype(np.float32)
X = rng.standard_normal((6, 4)).astype(np.float32)
LABELS = np.array([0, 1, 2, 2, 1, 0])


def serialised(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model.SerializeToString()


LINEAR = serialised("(float[N,4] x) => (float[N,3] out) { out = MatMul(x, w) }", w=W)


@pytest.fixture
def model():
    return burnish.load(LINEAR, threads=1)


def test_run_vjp_and_jvp(model):
    assert (model.inputs, model.outputs, model.trainable) == (["x"], ["out"], ["w"])
    assert_allclose(model.run({"x": X})["out"], X @ W, atol=1e-6)
    cotangent = X[:, :3]
    gradients = model.vjp({"x": X}, {"out": cotangent}, ["x", "w"])
    assert_allclose(gradients["x"], cotangent @ W.T, atol=1e-6)
    assert_allclose(gradients["w"], X.T @ cotangent, atol=1e-6)
    assert_allclose(model.jvp({"x": X}, {"w": W**2})["out"], X @ W**2, atol=1e-6)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X[::-2],
        np.broadcast_to(X[0], (5, 4)),
        X.astype(">f4"),
        X.astype(np.float64),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
        X[:0],
        X.tolist(),
        torch.from_numpy(X),
        torch.from_numpy(X.T.copy()).T,
        torch.from_numpy(X).bfloat16(),
    ],
)
def test_any_layout_goes_in(model, x):
    plain = x.float().numpy() if isinstance(x, torch.Tensor) else np.array(x)
    assert_allclose(model.run({"x": x})["out"], plain @ W, atol=1e-6)


@pytest.mark.parametrize("array", [X, torch.from_numpy(X)])
def test_dense_arrays_are_not_copied(array):
    tensors = _arrays.to_tensors({"x": array})
    assert np.shares_memory(_arrays.to_arrays(tensors, ["x"])["x"], X)


def test_results_belong_to_the_caller():
    model = burnish.load(serialised("(float[6,4] x) => (float[6,4] y, float[4,3] w) { y = Identity(x) }", w=W))
    for result in model.run({"x": X}).values():
        result[:] = 0
    kept = model.run({"x": X})
    del model
    assert X.any()
    assert_array_equal(kept["y"], X)
    assert_array_equal(kept["w"], W)


def test_weights_are_a_read_only_snapshot(model):
    before = model.weights()["w"]
    model.train({"x": X, "y": LABELS}, lr=0.1)
    assert not before.flags.writeable
    assert_array_equal(before, W)
    assert not np.array_equal(model.weights()["w"], W)


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: model.run({"x": X[: i % 6]})["out"], range(60)))
    for i, result in enumerate(results):
        assert_allclose(result, X[: i % 6] @ W, atol=1e-6)


def test_other_threads_run_meanwhile(model):
    """With switching off, the other thread can only run if this one lets go of the GIL."""
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and ran.set())
    inputs = {"x": np.zeros((100_000, 4), np.float32)}
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(model.run(inputs) and ran.is_set() for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_training_follows_pytorch(model, tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=LABELS)
    options = {"optimizer": "sgd", "lr": 0.1, "momentum": 0.9, "steps": 4, "batch_size": 6, "no_shuffle": True}
    files = {"log": tmp_path / "log.jsonl", "out": tmp_path / "tuned.onnx"}
    result = model.train(tmp_path / "data.npz", validate={"x": X, "y": LABELS}, train_only="w", **files, **options)

    w = torch.tensor(W, requires_grad=True)
    optimizer, losses = torch.optim.SGD([w], lr=0.1, momentum=0.9), []
    for _ in range(5):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(torch.from_numpy(X) @ w, torch.from_numpy(LABELS))
        losses.append(loss.item())
        loss.backward()
        optimizer.step()
    assert_allclose([*result.losses, result.after.loss], losses, rtol=1e-5)
    assert [json.loads(line)["loss"] for line in files["log"].read_text().splitlines()] == result.losses
    assert_array_equal(burnish.load(files["out"]).weights()["w"], model.weights()["w"])


def test_early_stopping_on_a_share_held_out(model):
    result = model.train({"x": X, "y": LABELS}, validate=0.5, early_stopping=2, epochs=9, lr=0.0, label_smoothing=0.1)
    assert (result.before.samples, len(result.losses), result.best_epoch) == (3, 2, 0)


def test_a_callback_stops_training(model):
    data = {"x": X, "y": LABELS}
    result = model.train(data, steps=9, on_step=lambda step: step.step < 3)
    assert result.stopped and len(result.losses) == 3

    def interrupt(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.train(data, steps=9, on_step=interrupt)
    assert_allclose(model.run({"x": X})["out"], X @ model.weights()["w"], atol=1e-6)


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda model: burnish.load("absent.onnx"), "absent.onnx"),
        (lambda model: burnish.load(b"not a model"), "not an ONNX model"),
        (lambda model: burnish.load(LINEAR, threads=0), "threads"),
        (lambda model: burnish.load(LINEAR, device="abacus"), "abacus"),
        (lambda model: burnish.load(LINEAR, threads="two"), "whole number"),
        (lambda model: burnish.load(onnx.load_from_string(LINEAR)), "SerializeToString"),
        (lambda model: burnish.load(None), "path of a file"),
        (lambda model: model.save("tuned\0.onnx"), "null character"),
        (lambda model: model.run(X), "dict of arrays"),
        (lambda model: model.run({0: X}), "the key 0"),
        (lambda model: model.run({"x": np.ma.masked_less(X, 0)}), "masked"),
        (lambda model: model.save("\udcff.onnx"), "not UTF-8"),
        (lambda model: burnish.init_from_checkpoint("model.ckpt", {"a": "b"}), "and then the checkpoint"),
        (lambda model: model.train({"x": X, "y": LABELS}, class_weights={0: 1, 1: 1, 2: 9}), "cannot be"),
        (lambda model: model.train({"x": X, "y": LABELS}, no_shuffle="false"), "cannot be 'false'"),
        (lambda model: model.run({}), "'x' is missing"),
        (lambda model: model.run({"x": W}), "expects float32"),
        (lambda model: model.run({"x": object()}), "'x': it holds"),
        (lambda model: model.run({"x": torch.zeros(1, 4, device="meta")}), "move it to the CPU"),
        (lambda model: model.vjp({"x": X}, {"out": X @ W}, "v"), "no input or weight named 'v'"),
        (lambda model: model.train({"x": X, "y": LABELS}, rate=1), "no option 'rate'"),
        (lambda model: model.train({"x": X, "y": LABELS}, steps="many"), "'steps' cannot be 'many'"),
        (lambda model: model.train({"x": X, "y": LABELS}, out="absent/tuned.onnx"), "absent/tuned.onnx"),
    ],
)
def test_bad_input(model, call, phrase):
    with pytest.raises(burnish.InputError, match=phrase):
        call(model)


def test_the_backend_runs_a_node():
    node = onnx.helper.make_node("TopK", ["x", "k"], ["values", "places"])
    results = burnish.backend.run_node(node, [X, np.array([1])])
    assert_array_equal(results["places"][:, 0], X.argmax(1))
    assert burnish.backend.supports_device("CPU") and not burnish.backend.supports_device("TPU")


def test_the_package_needs_only_numpy_and_may_come_before_onnx():
    script = "import sys, burnish; assert not {'onnx', 'ml_dtypes'} & set(sys.modules); burnish.backend.prepare"
    environment = os.environ | {"PYTHONPATH": str(Path(burnish.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
