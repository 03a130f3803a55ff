"""Seeded properties of which loss is taken, which weights train, and where weights land."""

import numpy as np
import pytest
import torch
from cli_support import burnish, oracle, save_model, weights_of
from numpy.testing import assert_allclose
from safetensors.numpy import save_file
from task_support import score

seeds = pytest.mark.parametrize("seed", range(4))

SOFTMAXES = [
    "v0 = Softmax(z)",
    "e = Exp(z) s = ReduceSum(e, axis) v0 = Div(e, s)",
    "top = ReduceMax(z, axis) d = Sub(z, top) e = Exp(d) s = ReduceSum(e, axis) v0 = Div(e, s)",
    "l = LogSoftmax(z) v0 = Exp(l)",
]
DISGUISES = [
    "{y} = Identity({x})",
    "{y} = Clip({x}, tiny, whole)",
    "{y}_wide = Cast<to=11>({x}) {y} = Cast<to=1>({y}_wide)",
    "{y}_deep = Unsqueeze({x}, axis) {y} = ReduceMean<keepdims=0>({y}_deep, axis)",
    "{y} = Flatten({x})",
]


@pytest.mark.parametrize("seed", range(10))
def test_the_loss_and_the_last_layer_are_found_by_meaning(seed):
    rng = np.random.default_rng(seed)
    steps = [str(step) for step in rng.choice(DISGUISES, 2)] + (["{y} = Log({x})"] if seed % 2 else [])
    ending = rng.choice(SOFTMAXES) + "".join(
        " " + step.format(x=f"v{i}", y=f"v{i + 1}") for i, step in enumerate(steps)
    )
    last = f"v{len(steps)}"
    graph = f"""(float[N,4] x) => (int64[N] best, float[N,3] {last}) {{
        z = Gemm(x, w, b) {ending} best = ArgMax<axis=1, keepdims=0>({last}) }}"""
    w, b = rng.standard_normal((4, 3), np.float32), rng.standard_normal(3, np.float32)
    numbers = {"axis": np.array([1]), "tiny": np.float32(1e-12), "whole": np.float32(1)}
    save_model("m.onnx", graph, {"w": w, "b": b} | {name: np.array(n) for name, n in numbers.items() if name in ending})
    x, y = rng.standard_normal((30, 4), np.float32), np.arange(30) % 3
    np.savez("d.npz", x=x, y=y)
    expected = torch.nn.functional.cross_entropy(torch.tensor(x @ w + b), torch.tensor(y)).item()
    assert score("m.onnx --data d.npz")["loss"] == pytest.approx(expected, rel=1e-4), ending
    np.savez("five.npz", x=x, y=np.arange(30) % 5)
    burnish("train m.onnx --data five.npz --classes 5 --lr 0.01 --out t.onnx")
    assert weights_of("t.onnx")["w"].shape == (4, 5)


@seeds
def test_only_parameters_train(seed):
    rng = np.random.default_rng(seed)
    length, width = int(rng.integers(8, 20)), 2 * int(rng.integers(4, 9))
    angles = np.outer(np.arange(length), float(rng.choice([100, 1e4])) ** (-np.arange(0, width, 2) / width))
    fixed = {"scale": rng.uniform(0.5, 2), "positions": np.concatenate([np.sin(angles), np.cos(angles)], 1)}
    fixed["positions"] = fixed["positions"].astype([np.float32, np.float16][seed % 2])
    free = {"w1": rng.standard_normal((width, width)), "w2": rng.standard_normal((width, 1))}
    graph = f"""(float[N,{length},{width}] x) => (float[N,{length},1] out) {{
        scaled = Mul(x, scale) h = MatMul(scaled, w1) placed = Add(h, positions) out = MatMul(placed, w2) }}"""
    save_model("m.onnx", graph, {name: np.array(value, np.float32) for name, value in (fixed | free).items()})
    np.savez("d.npz", x=rng.standard_normal((8, length, width), np.float32), y=rng.standard_normal((8, length, 1)))
    burnish("train m.onnx --data d.npz --lr 0.01 --out t.onnx")
    before, after = weights_of("m.onnx"), weights_of("t.onnx")
    assert {name for name in before if not np.array_equal(before[name], after[name])} == set(free)


@pytest.mark.parametrize("seed", range(6))
def test_a_bare_train_does_not_wreck_a_fitted_model_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    x = (rng.standard_normal((256, 5)) * 10 ** rng.uniform(-2, 4)).astype(np.float32)
    y = x @ rng.standard_normal((5, 1)) / x.std() + 0.1 * rng.standard_normal((256, 1))
    fitted = np.linalg.lstsq(x, y)[0].astype(np.float32)
    save_model("m.onnx", "(float[N,5] x) => (float[N,1] out) { out = MatMul(x, w) }", {"w": fitted})
    np.savez("d.npz", x=x, y=y)
    burnish("train m.onnx --data d.npz --epochs 3 --out t.onnx")
    assert np.mean((oracle("t.onnx", x=x) - y) ** 2) < 1.5 * np.mean((x @ fitted - y) ** 2)


def save_square_layers(rng, path, transposed):
    """Three of PyTorch's Linear layers, each as one exporter or another writes it."""
    nodes, weights = "", {}
    for i, is_transposed in enumerate(transposed):
        name = f'"fc{i}.weight"'
        product = f"t{i} = Transpose({name}) p{i} = MatMul(h{i}, t{i})"
        nodes += f" {product if is_transposed else f'p{i} = Gemm<transB=1>(h{i}, {name})'} h{i + 1} = Tanh(p{i})"
        weights[f"fc{i}.weight"] = rng.standard_normal((4, 4), np.float32)
    save_model(path, f"(float[N,4] h0) => (float[N,4] h3) {{ {nodes} }}", weights)
    return weights


@seeds
def test_weights_land_where_they_belong(seed):
    rng = np.random.default_rng(seed)
    save_square_layers(rng, "m.onnx", rng.random(3) < 0.5)
    save_file(save_square_layers(rng, "source.onnx", [False] * 3), "state.safetensors")
    x = rng.standard_normal((16, 4), np.float32)
    np.savez("d.npz", h0=x, y=rng.uniform(-1, 1, (16, 4)))
    burnish("train m.onnx --data d.npz --init-from state.safetensors --steps 0 --out t.onnx")
    assert_allclose(oracle("t.onnx", h0=x), oracle("source.onnx", h0=x), atol=1e-5)

    stage = f"--data d.npz --lora {rng.integers(1, 3)} --lr 0.05 --steps {rng.integers(2, 6)}"
    burnish(f"train m.onnx {stage} --out first.safetensors")
    burnish(f"train m.onnx {stage} --adapter first.safetensors --save-adapter both.safetensors --out twice.onnx")
    expected = score("twice.onnx --data d.npz")["loss"]
    assert score("m.onnx --data d.npz --adapter both.safetensors")["loss"] == pytest.approx(expected, rel=1e-4)
    assert expected < score("m.onnx --data d.npz --adapter first.safetensors")["loss"]
