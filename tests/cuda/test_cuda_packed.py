"""Quantised weights stay packed on a GPU, however the file spells them."""

import numpy as np
import onnxruntime
import pytest
from devices import assert_no_cpu_fallback
from toolchain import BUILD

import onnx
from onnx import TensorProto, helper, numpy_helper

DEPTH, WIDTH, BLOCK = 96, 80, 32


def tensor(name, dtype, values):
    return numpy_helper.from_array(values.astype(helper.tensor_dtype_to_np_dtype(dtype)), name)


def dequantized(rng, dtype, low, high, scale_shape, reader="MatMul", **attributes):
    nodes = [
        helper.make_node("DequantizeLinear", ["levels", "scales", "zeros"], ["weights"], **attributes),
        helper.make_node(reader, ["x", "weights"] if reader == "MatMul" else ["weights", "x"], ["y"]),
    ]
    return nodes, [
        tensor("levels", dtype, rng.integers(low, high, (DEPTH, WIDTH))),
        tensor("scales", TensorProto.FLOAT, rng.random(scale_shape)),
        tensor("zeros", dtype, rng.integers(low, high, scale_shape)),
    ]


def few_bits(rng, bits):
    sizes = {"K": DEPTH, "N": WIDTH, "bits": bits, "block_size": BLOCK}
    node = helper.make_node("MatMulNBits", ["x", "levels", "scales"], ["y"], domain="com.microsoft", **sizes)
    return [node], [
        tensor("levels", TensorProto.UINT8, rng.integers(0, 256, (WIDTH, DEPTH // BLOCK, BLOCK * bits // 8))),
        tensor("scales", TensorProto.FLOAT, rng.random((WIDTH, DEPTH // BLOCK))),
    ]


SPELLINGS = {
    "int8": lambda rng: dequantized(rng, TensorProto.INT8, -128, 128, (WIDTH,), axis=1),
    "int4": lambda rng: dequantized(rng, TensorProto.INT4, -8, 8, (DEPTH // BLOCK, WIDTH), axis=0, block_size=BLOCK),
    "embedding": lambda rng: dequantized(rng, TensorProto.UINT4, 0, 16, (DEPTH,), "Gather", axis=0),
    "MatMulNBits4": lambda rng: few_bits(rng, 4),
    "MatMulNBits8": lambda rng: few_bits(rng, 8),
}


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 2e-2)])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_weights_are_unpacked_as_they_are_used(gpu, tmp_path, monkeypatch, spelling, precision, tolerance):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(3)
    nodes, weights = SPELLINGS[spelling](rng)
    x = rng.integers(-DEPTH, DEPTH, 5) if spelling == "embedding" else rng.standard_normal((5, DEPTH), np.float32)
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, (5, WIDTH))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "packed", [given], [result], weights)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), "model.onnx")
    np.savez("data.npz", x=x)

    line = f"run model.onnx --data data.npz --out out.npz --device {gpu} --precision {precision}"
    assert "unpack" in assert_no_cpu_fallback(BUILD / "bin/burnish", *line.split())
    # Its optimiser would round the activations to 8 bits.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession("model.onnx", options).run(None, {"x": x})
    np.testing.assert_allclose(np.load("out.npz")["y"], expected, atol=tolerance * abs(expected).max())
