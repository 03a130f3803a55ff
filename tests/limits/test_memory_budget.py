"""The memory that a run announces and the budget that it is given, against its measured peak."""

import os
import re
import subprocess
import sys
from typing import NamedTuple

import burnish as package
import numpy as np
import pytest
from cli_support import PROGRAM, burnish, logged_losses, oracle, rejects, save_model, weights_of
from limits_support import capped
from numpy.testing import assert_allclose
from task_support import WORDS, save_table, save_tokenizer, sentences
from toolchain import IS_SANITIZED

import onnx

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers hold memory of their own")

# A child begins with its parent's peak, so a small process stands in between.
MEASURE = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
SGD = "--optimizer sgd --lr 0.05 --threads 2 --log log.jsonl --out t.onnx"


class Megabytes(NamedTuple):
    announced: float
    peak: float


def announced_in(result):
    return float(re.search(r"([\d.]+) MB of memory", result.stderr)[1])


def measured(line):
    words = [sys.executable, "-S", "-c", MEASURE, PROGRAM, *line.split()]
    result = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert "error" not in result.stderr, result.stderr
    return Megabytes(announced_in(result), int(result.stdout.split()[-1]) * 1024 / 1e6)


def normal(*shape, scale=1.0):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) * np.float32(scale)


def residual_layers(count, width, dropout=False):
    """From h0 to h{count}, with activations many times their weights."""
    nodes, weights = [], {"rate": np.float32(0.25), "on": np.array(True)} if dropout else {}
    for i in range(count):
        drop = f"d{i} = Dropout(b{i}, rate, on)" if dropout else f"d{i} = Identity(b{i})"
        nodes.append(f"a{i} = MatMul(h{i}, u{i}) t{i} = Tanh(a{i}) b{i} = MatMul(t{i}, v{i}) {drop}")
        nodes.append(f"h{i + 1} = Add(h{i}, d{i})")
        weights |= {f"u{i}": normal(8, width, scale=0.3 + i / 100), f"v{i}": normal(width, 8, scale=0.02)}
    return " ".join(nodes), weights


def save_deep(rows, length, mixes=False):
    nodes, weights = residual_layers(16, 256, dropout=True)
    start = "m = ReduceMean(x, first) h0 = Sub(x, m)" if mixes else "h0 = Identity(x)"
    graph = f"(float[N,L,8] x) => (float[N,8] y) {{ {start} {nodes} y = ReduceMean<keepdims=0>(h16, second) }}"
    save_model("m.onnx", graph, weights | {"first": np.array([0]), "second": np.array([1])})
    np.savez("d.npz", x=normal(rows, length, 8), y=normal(rows, 8))
    return f"train m.onnx --data d.npz --loss mse --steps 2 --batch-size {rows} {SGD}"


def save_embedder(dropout=False):
    nodes, weights = residual_layers(8, 1024, dropout)
    graph = f"""(int64[N,L] input_ids, int64[N,L] attention_mask) => (float[N,L,8] last_hidden_state) {{
        h0 = Gather(table, input_ids) {nodes} last_hidden_state = Identity(h8) }}"""
    save_model("m.onnx", graph, weights | {"table": normal(len(WORDS), 8)})
    save_tokenizer()


def save_dense(layers, width, dtype=np.float32):
    nodes = " ".join(f"a{i} = MatMul(h{i}, w{i}) h{i + 1} = Tanh(a{i})" for i in range(layers))
    kind = {np.float32: "float", np.float16: "float16"}[dtype]
    graph = f"({kind}[N,{width}] h0) => ({kind}[N,{width}] h{layers}) {{ {nodes} }}"
    weights = {f"w{i}": normal(width, width, scale=(1 + i / 50) / width**0.5).astype(dtype) for i in range(layers)}
    save_model("m.onnx", graph, weights)
    np.savez("d.npz", h0=normal(16, width).astype(dtype), y=normal(16, width, scale=0.1).astype(dtype))
    return sum(weight.nbytes for weight in weights.values()) / 1e6


def fits_and_learns_alike(line, megabytes):
    assert measured(line).peak > 1.4 * megabytes
    losses, weights = logged_losses(), weights_of("t.onnx")
    announced, peak = measured(f"{line} --memory {megabytes}M")
    assert max(announced, peak) <= megabytes
    assert_allclose(logged_losses(), losses, rtol=1e-5)
    start = weights_of("m.onnx")
    for name, weight in weights_of("t.onnx").items():
        if weight.ndim == 2:
            change = weights[name] - start[name]
            assert_allclose(weight - start[name], change, atol=1e-3 * np.abs(change).max() + 2e-7)


@pytest.mark.parametrize(("rows", "length", "mixes"), [(1, 8192, False), (8, 1024, True)])
def test_a_step_that_cannot_be_cut_recomputes_with_the_same_draws(rows, length, mixes):
    fits_and_learns_alike(save_deep(rows, length, mixes), 75)


def test_workers_and_micro_batches_give_way_with_the_same_draws():
    fits_and_learns_alike(save_deep(4, 4096), 100)


def test_a_contrastive_step_with_dropout_caches_gradients():
    save_embedder(dropout=True)
    rng = np.random.default_rng(0)
    save_table("d.csv", anchor=sentences(rng, 128, 30), positive=sentences(rng, 128, 30))
    fits_and_learns_alike(f"train m.onnx --data d.csv --batch-size 128 {SGD}", 90)


def test_a_refusal_says_what_would_fit():
    line = save_deep(64, 256, mixes=True).replace("--steps 2", "--steps 1")
    message = rejects(f"{line} --memory 50MB", "--memory allows 50 MB").stderr
    rows, size = re.search(r"use --batch-size (\d+), or give --memory (\d+M)", message).groups()
    assert measured(line.replace("--batch-size 64", f"--batch-size {rows} --memory 50MB")).peak <= 50
    assert measured(f"{line} --memory {size}").peak <= int(size[:-1])
    rejects(f"{line} --memory 8MiB", "needs at least", "--lora")
    for size in ("lots", "12", "5X", "-1G", "1GBs", "nan"):
        rejects(f"{line} --memory={size}", "--memory", "600M")


def test_the_longest_text_is_refused_before_the_first_step():
    save_embedder()
    texts = [*sentences(np.random.default_rng(0), 63), " ".join(["w1"] * 4000)]
    save_table("d.csv", text=texts, label=["a", "b"] * 32)
    line = f"train m.onnx --data d.csv --classes auto --batch-size 4 --no-shuffle --memory 45M {SGD}"
    length = re.search(r"--max-length (\d+)", rejects(f"{line} --max-length 4000", "--max-length").stderr)[1]
    assert measured(f"{line} --max-length {length}").peak <= 45


def test_a_run_fits_itself_to_its_address_space():
    burnish(save_deep(1, 32768).replace("--steps 2", "--steps 1"), **capped(512))


def test_a_trainer_refuses_a_larger_batch_and_goes_on():
    save_deep(1, 8)
    trainers = [package.load("m.onnx").trainer(loss="mse", lr=0.01, memory=memory) for memory in ("40M", None)]
    small = {"x": normal(1, 64, 8), "y": normal(1, 8)}
    assert trainers[0].step(small) == trainers[1].step(small)
    with pytest.raises(package.InputError, match="--memory allows 40 MB"):
        trainers[0].step({"x": normal(1, 20_000, 8), "y": normal(1, 8)})
    assert [trainers[0].step(small) for _ in range(2)] == [trainers[1].step(small) for _ in range(2)]


def test_a_gpus_step_recomputes(simulated_gpu):
    gpu = simulated_gpu  # a real cuBLASLt may ask for more workspace than this whole budget
    line = save_deep(2, 256, mixes=True) + f" --device {gpu}"
    assert announced_in(burnish(line)) > 11
    losses = logged_losses()
    assert announced_in(burnish(f"{line} --memory 9M")) <= 9
    assert_allclose(logged_losses(), losses, rtol=1e-5)
    burnish(line.replace(gpu, "cpu"))
    assert_allclose(logged_losses(), losses, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_lora_holds_its_frozen_weights_once_to_the_end(dtype):
    weights = save_dense(24, 1024, dtype)
    announced, peak = measured("train m.onnx --data d.npz --loss mse --lora 2 --validate 0.2 --threads 2 --out t.onnx")
    assert peak < weights + 55
    assert announced == pytest.approx(peak, rel=0.25)
    assert os.path.getsize("t.onnx") > weights * 1e6


def test_frozen_weights_that_are_bfloat16s_come_back_as_they_were():
    save_dense(18, 1024)
    model = onnx.load("m.onnx")
    for tensor in model.graph.initializer:
        tensor.raw_data = (np.frombuffer(tensor.raw_data, np.uint32) & 0xFFFF0000).tobytes()
    onnx.save(model, "m.onnx")
    line = f"train m.onnx --data d.npz --loss mse --train-only w0 --steps 2 {SGD}"
    kernels = burnish(line, env=os.environ | {"BURNISH_VERBOSE": "1"}).stderr
    assert "TimesFrozen,widened" in kernels
    before, after, data = weights_of("m.onnx"), weights_of("t.onnx"), np.load("d.npz")
    assert [name for name in before if before[name].tobytes() != after[name].tobytes()] == ["w0"]
    assert logged_losses()[0] == pytest.approx(((oracle("m.onnx", h0=data["h0"]) - data["y"]) ** 2).mean(), rel=1e-5)
    assert logged_losses()[1] < logged_losses()[0]


@pytest.mark.parametrize("options", ["", "--ema 0.9 --clip 1 --validate 0.2 --early-stopping 2"])
def test_the_announced_memory_of_dense_layers(options):
    save_dense(4, 1024)
    announced, peak = measured(f"train m.onnx --data d.npz --loss mse --steps 2 --threads 2 --out t.onnx {options}")
    assert announced == pytest.approx(peak, rel=0.25)


def test_the_announced_memory_of_convolutions_with_checkpoints():
    graph = """(float[N,3,96,96] x) => (float[N,4] y) {
        a = Conv<pads=[1,1,1,1]>(x, u) b = Relu(a) c = Conv<pads=[1,1,1,1], strides=[8,8]>(b, v) d = Relu(c)
        e = Conv(d, w) f = GlobalAveragePool(e) y = Flatten(f) }"""
    weights = {"u": normal(256, 3, 3, 3), "v": normal(1024, 256, 3, 3, scale=0.01), "w": normal(4, 1024, 1, 1)}
    save_model("m.onnx", graph, weights)
    np.savez("d.npz", x=normal(4, 3, 96, 96), y=np.arange(4))
    announced, peak = measured("train m.onnx --data d.npz --lr 1e-4 --threads 2 --checkpoint-dir saved --out t.onnx")
    assert announced == pytest.approx(peak, rel=0.25)


def test_the_announced_memory_of_texts_of_many_lengths():
    save_embedder()
    rng = np.random.default_rng(0)
    save_table("d.csv", anchor=sentences(rng, 192, 60), positive=sentences(rng, 192, 60))
    announced, peak = measured("train m.onnx --data d.csv --lr 1e-4 --threads 2 --out t.onnx")
    assert announced == pytest.approx(peak, rel=0.25)
