"""Scaling in the graph, checked in ONNX Runtime."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_support import burnish, oracle, save_model, weights_of
from numpy.testing import assert_allclose, assert_array_equal
from table_support import save_mlp

import onnx

TRAIN = "train m.onnx --data t.csv"
SPREADS, MEANS = np.array([2e4, 1, 1e-4, 3]), np.array([1e5, 0, 0, 2000])


def save_rows(target, rows=600):
    z = np.random.default_rng(1).standard_normal((rows, 4))
    x, y = z * SPREADS + MEANS, target(z)
    pd.DataFrame(x, columns=list("abcd")).assign(label=y).to_csv("t.csv", index=False)
    return x.astype(np.float32), y


def sign(z):
    return (z.sum(1) > 0).astype(int)


@pytest.mark.parametrize("options", ["", "--classes auto"])
def test_features_of_any_scale_train_and_only_far_ones_are_scaled(options):
    x, y = save_rows(sign)
    save_mlp(4, 2)
    burnish(f"{TRAIN} --epochs 30 {options} --out o.onnx")
    onnx.checker.check_model("o.onnx", full_check=True)
    assert (oracle("o.onnx", x=x).argmax(1) == y).mean() > 0.95
    scale = weights_of("o.onnx")["scaling.input_scale"]
    assert_allclose(scale, [x[:, 0].std(), 1, x[:, 2].std(), x[:, 3].std()], rtol=1e-3)
    burnish("train o.onnx --data t.csv --out again.onnx")
    assert len(onnx.load("again.onnx").graph.node) == len(onnx.load("o.onnx").graph.node)
    assert_array_equal(weights_of("again.onnx")["scaling.input_scale"], scale)


def test_a_target_of_any_scale_trains():
    x, y = save_rows(lambda z: 3e5 + 5e4 * z.sum(1))
    save_mlp(4, 1)
    burnish(f"{TRAIN} --epochs 30 --out o.onnx")
    onnx.checker.check_model("o.onnx", full_check=True)
    assert np.std(oracle("o.onnx", x=x)[:, 0] - y) < 0.15 * y.std()


@pytest.mark.parametrize(
    "layer",
    ["a = MatMul(x, w) out = Add(a, b)", "out = Gemm<alpha=1.0>(x, w, b)", "a = MatMul(x, w) out = Identity(a)"],
)
def test_a_fitted_model_keeps_its_function(layer):
    x, y = save_rows(lambda z: 50 * z[:, :3].sum(1) + 250)
    w = np.float32([[50 / 2e4], [50], [50 / 1e-4], [0]])
    has_bias = ", b)" in layer
    save_model(
        "m.onnx",
        f"(float[N,4] x) => (float[N,1] out) {{ {layer} }}",
        {"w": w} | ({"b": np.float32([0])} if has_bias else {}),
    )
    assert ("computes what it did" in burnish(f"{TRAIN} --lr 0 --out o.onnx").stderr) == has_bias
    assert_allclose(oracle("o.onnx", x=x)[:, 0], y, atol=0.01)


@pytest.mark.parametrize("options", ["--no-scaling", "--freeze w1", "--lora 2"])
def test_the_graph_stays_as_it_is(options):
    save_rows(sign)
    save_mlp(4, 2)
    burnish(f"{TRAIN} {options} --out o.onnx")
    assert onnx.load("o.onnx").graph.node == onnx.load("m.onnx").graph.node


@pytest.mark.parametrize("options", ["", "--no-scaling"])
def test_a_resumed_run_scales_as_it_began(options):
    save_rows(sign)
    save_mlp(4, 2)
    burnish(f"{TRAIN} {options} --epochs 2 --out whole.onnx")
    burnish(f"{TRAIN} {options} --checkpoint-dir run --out half.onnx")
    burnish(f"{TRAIN} --epochs 2 --checkpoint-dir run --resume --out resumed.onnx")
    assert Path("resumed.onnx").read_bytes() == Path("whole.onnx").read_bytes()


@pytest.mark.parametrize("source", ["run", "o.onnx"])
def test_a_warm_start_brings_the_scaling_that_its_weights_need(source):
    x, y = save_rows(lambda z: 3e5 + 5e4 * z.sum(1))
    np.savez("t.npz", x=x, y=y)
    save_mlp(4, 1)
    burnish(f"{TRAIN} --checkpoint-dir run --out o.onnx")
    burnish(f"train m.onnx --data t.npz --init-from {source} --steps 0 --out copy.onnx")
    assert_array_equal(oracle("copy.onnx", x=x), oracle("o.onnx", x=x))
