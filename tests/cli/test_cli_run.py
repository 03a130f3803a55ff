"""inspect, run, eval and bench, and the data formats that they read."""

import gzip
import json
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, oracle, save_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from toolchain import USUAL_ISA


def save_identity(dtype="float"):
    save_model("same.onnx", f"({dtype}[N,3,2] x) => ({dtype}[N,3,2] out) {{ out = Identity(x) }}")


def idx_bytes(array, code):
    return struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape) + array.tobytes()


def test_inspect_lists_ports_operators_and_weights(mlp):
    text = burnish("inspect mlp.onnx").stdout
    assert "float32[N,6]" in text and "83 parameters that train" in text
    info = json.loads(burnish("inspect mlp.onnx --json").stdout)
    assert [(port["name"], port["shape"]) for port in info["inputs"]] == [("x", [-1, 6])]
    assert {op["name"]: op["count"] for op in info["operators"]} == {"Gemm": 2, "Tanh": 1}
    assert {w["name"]: tuple(w["shape"]) for w in info["weights"]} == {name: w.shape for name, w in mlp.items()}
    assert all(weight["trains"] and weight["reason"] for weight in info["weights"])


@pytest.mark.parametrize("options", ["", "--batch-size 5", "--threads 1", "--precision bf16"])
def test_run_matches_onnx_runtime(cnn, options, monkeypatch):
    if "bf16" in options:
        monkeypatch.setenv("BURNISH_MAX_CPU_ISA", USUAL_ISA)
    result = burnish(f"run cnn.onnx --data images.npz --out out.npz {options}")
    expected = oracle("cnn.onnx", image=np.load("images.npz")["x"])
    assert_allclose(np.load("out.npz")["logits"], expected, rtol=1e-5, atol=1e-5)
    assert ("bf16 would be slower on this processor" in result.stderr) == ("bf16" in options)


def test_run_matches_inputs_by_name_and_writes_every_output(rng):
    save_model("two.onnx", "(float[N] a, float[N] b) => (float[N] d, bool[N] less) { d = Sub(a, b) less = Less(a, b) }")
    a, b = rng.standard_normal((2, 5)).astype(np.float32)
    np.save("b.npy", b)
    np.save("a.npy", a)
    burnish("run two.onnx --data b.npy,a.npy --out out.npz")
    outputs = np.load("out.npz")
    assert_array_equal(outputs["d"], a - b, strict=True)
    assert_array_equal(outputs["less"], a < b, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<f2", "<i4", ">i2", "u1", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_way_numpy_stores_an_array(save, dtype, order):
    save_identity()
    array = np.asarray(np.arange(24).reshape(4, 3, 2), dtype, order)
    save("data.npz", any_name=array, class_names=np.array(["cat", "dog"]))
    burnish("run same.onnx --data data.npz --out out.npz --batch-size 3")
    assert_array_equal(np.load("out.npz")["out"], array.astype(np.float32), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_zip64_and_each_npy_version(version, monkeypatch):
    save_identity("int64")
    array = np.arange(24, dtype=np.int32).reshape(4, 3, 2)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile("data.npz", "w") as archive, archive.open("x.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, version)
    assert b"PK\6\6" in Path("data.npz").read_bytes()
    burnish("run same.onnx --data data.npz --out out.npz")
    assert_array_equal(np.load("out.npz")["out"], array.astype(np.int64), strict=True)


def test_no_rows_give_no_rows():
    save_identity()
    np.save("x.npy", np.zeros((0, 3, 2)))
    burnish("run same.onnx --data x.npy --out out.npz")
    assert np.load("out.npz")["out"].shape == (0, 3, 2)


@pytest.mark.parametrize("pack, suffix", [(bytes, ""), (gzip.compress, ".gz")])
def test_idx_images_are_scaled_and_bring_their_labels(mlp, rng, pack, suffix):
    pixels = rng.integers(0, 256, (9, 2, 3), np.uint8)
    labels = rng.integers(0, 3, 9, np.uint8)
    Path(f"t-images-idx3-ubyte{suffix}").write_bytes(pack(idx_bytes(pixels, 0x08)))
    Path(f"t-labels-idx1-ubyte{suffix}").write_bytes(pack(idx_bytes(labels, 0x08)))
    result = burnish(f"eval mlp.onnx --data t-images-idx3-ubyte{suffix} --json")
    logits = oracle("mlp.onnx", x=(pixels.reshape(9, 6) / 255).astype(np.float32))
    assert json.loads(result.stdout)["loss"] == pytest.approx(-log_softmax(logits, 1)[range(9), labels].mean(), 1e-5)
    assert "scaled to 0..1" in result.stderr


def test_wide_idx_numbers_are_big_endian_and_not_scaled():
    save_identity()
    array = np.arange(24).reshape(4, 3, 2).astype(">f4")
    Path("x.idx").write_bytes(idx_bytes(array, 0x0D))
    burnish("run same.onnx --data x.idx --out out.npz")
    assert_array_equal(np.load("out.npz")["out"], array)


@pytest.mark.parametrize("options", ["", "--batch-size 7"])
def test_eval_matches_onnx_runtime(mlp, options):
    data = np.load("data.npz")
    logits = oracle("mlp.onnx", x=data["x"])
    result = burnish(f"eval mlp.onnx --data data.npz --json {options}")
    score = json.loads(result.stdout)
    assert score["loss"] == pytest.approx(-log_softmax(logits, 1)[range(50), data["y"]].mean(), 1e-5)
    assert score["accuracy"] == score["metrics"]["accuracy"] == (logits.argmax(1) == data["y"]).mean()
    assert (score["samples"], score["task"]) == (50, "classify")
    assert "cross-entropy" in result.stderr


def test_a_flat_target_never_broadcasts_against_a_column(line, rng):
    x, y = rng.standard_normal((20, 6)), rng.standard_normal(20)
    np.savez("data.npz", x=x, price=y)
    score = json.loads(burnish("eval line.onnx --data data.npz --json").stdout)
    assert (score["loss"], score["samples"]) == (pytest.approx((((x @ line)[:, 0] - y) ** 2).mean(), 1e-5), 20)
    assert "accuracy" not in score


@pytest.mark.parametrize("options", ["", "--train", "--train --data images.npz"])
def test_bench_reports_steps_and_kernels(cnn, options):
    report = json.loads(burnish(f"bench cnn.onnx --batch-size 5 --steps 4 --json {options}").stdout)
    assert (report["steps"], report["batch_size"], report["train"]) == (4, 5, "--train" in options)
    assert 0 < report["min_seconds"] <= report["median_seconds"] <= report["max_seconds"]
    assert any("ToWeights" in kernel["kernel"] for kernel in report["kernels"]) == report["train"]
    assert sum(k["seconds"] for k in report["kernels"]) == pytest.approx(sum(n["seconds"] for n in report["nodes"]))
    assert all(kernel["calls"] == round(kernel["calls"]) for kernel in report["kernels"])


def test_bench_lists_nodes_only_when_asked(cnn):
    assert "(Conv)" not in burnish("bench cnn.onnx --steps 2").stdout
    assert "(Conv)" in burnish("bench cnn.onnx --steps 2 --by-node").stdout


def test_verbose_brackets_each_kernel(cnn):
    result = burnish("run cnn.onnx --data images.npz --out out.npz", env={**os.environ, "BURNISH_VERBOSE": "1"})
    events = [line.split(",")[1] for line in result.stderr.splitlines() if line.startswith("burnish_verbose,")]
    assert events and events == ["start", "exec"] * (len(events) // 2)
