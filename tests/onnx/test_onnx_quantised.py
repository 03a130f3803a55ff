"""What ONNX Runtime's quantiser and optimiser write, against ONNX Runtime."""

import dataclasses

import numpy as np
import pytest
from making import Case, check_slope, f32, floats, i32, i64, node, parse
from onnxruntime import quantization

import onnx

_rng = np.random.default_rng(7)


def levels(*shape):
    # Seven bits, since ONNX Runtime's products of bytes saturate on some processors.
    return _rng.integers(0, 128, shape, dtype=np.uint8)


def grid(scale=0.03, zero_point=60):
    return f32(scale), np.array(zero_point, np.uint8)


def contrib(name, *inputs, **attributes):
    return node(f"com.microsoft.{name}", *inputs, **attributes)


IMAGE, ROWS = levels(2, 3, 5, 4), levels(3, 8)
SIGNED = (ROWS.astype(np.int8) - 64, f32(0.03), np.array(-3, np.int8))


def softmax(axis, opset):
    case = contrib("QLinearSoftmax", IMAGE, *grid(), *grid(1 / 256, 0), axis=axis)
    case.model.graph.node[0].attribute.append(onnx.helper.make_attribute("opset", opset))
    return case


WHOLE = [
    contrib("QLinearAdd", IMAGE, *grid(), levels(4), *grid(0.01, 3), *grid(0.02, 100)),
    contrib("QLinearAdd", *SIGNED, *SIGNED, *SIGNED[1:]),
    contrib("QLinearMul", IMAGE, *grid(), levels(3, 1, 1), *grid(), *grid()),
    contrib("QLinearSigmoid", IMAGE, *grid(), *grid(1 / 256, 0)),
    contrib("QLinearLeakyRelu", *SIGNED, *SIGNED[1:], alpha=0.2),
    contrib("QLinearAveragePool", IMAGE, *grid(), *grid(), kernel_shape=[3, 2], pads=[1, 0, 1, 0], strides=[2, 1]),
    contrib("QLinearGlobalAveragePool", IMAGE, *grid(), *grid(0.01), channels_last=1),
    softmax(axis=1, opset=13),
    softmax(axis=2, opset=11),
    contrib("QLinearConcat", *grid(), IMAGE, *grid(0.02), IMAGE, *grid(), axis=1),
    contrib("QLinearWhere", ROWS > 60, ROWS, *grid(), levels(3, 8), *grid(0.01, 9), *grid(0.02)),
    contrib(
        "QGemm", ROWS, *grid(), levels(5, 8), f32(_rng.random(5) / 50), levels(5), i32(levels(5)), *grid(), transB=1
    ),
    contrib("QuantizeLinear", floats(3, 4), f32(1e-4), np.array(7, np.uint16)),
]

TABLES = levels(5, 8), levels(6, 8), levels(2, 8), levels(8), levels(8)
IDS = i32([[1, 4, 2]]), i32([[0, 0, 1]])
INEXACT = [
    contrib("QGemm", ROWS.T, *grid(), levels(8, 5), *grid(), transA=1, alpha=0.5),
    contrib("DequantizeLinear", IMAGE, f32([0.1, 0.2, 0.3]), levels(3), axis=1),
    contrib(
        "MatMulIntegerToFloat", ROWS, levels(8, 5), f32([0.1]), f32(_rng.random(5)), levels(1), levels(5), floats(5)
    ),
    contrib("DynamicQuantizeMatMul", floats(2, 3, 8), levels(8, 5), *grid(), floats(5)),
    contrib(
        "QAttention",
        levels(2, 3, 8),
        levels(8, 24),
        floats(24),
        f32(0.02),
        f32(0.01),
        i32([3, 2]),
        levels(),
        levels(),
        num_heads=2,
    ),
    contrib("QEmbedLayerNormalization", *IDS, *TABLES, i32([[1, 1, 0]]), *[f32(0.1)] * 5, *[levels()] * 5, outputs=2),
    contrib("GatherBlockQuantized", 2 * levels(5, 16), i64([[4, 0], [1, -1]]), floats(5, 2), block_size=16),
    contrib("GatherBlockQuantized", 2 * levels(5, 64), i64([3]), floats(5, 4), levels(5, 2), block_size=32),
    contrib("GatherBlockQuantized", levels(5, 32), i32([3, 3]), floats(5, 2), levels(5, 2), block_size=16, bits=8),
]


def named(case):
    return case.model.graph.node[0].op_type


@pytest.mark.parametrize("case", WHOLE, ids=named)
def test_levels_are_at_most_one_apart_and_seldom_that(case):
    (ours,), (theirs,) = case.run(), case.oracle()
    np.testing.assert_allclose(ours.astype(int), theirs.astype(int), 0, 1, strict=True)
    assert ours.dtype == theirs.dtype and np.mean(ours != theirs) < 0.2


@pytest.mark.parametrize("case", INEXACT, ids=named)
def test_floats(case):
    for ours, theirs in zip(case.run(), case.oracle(), strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 1e-5 * np.abs(theirs).max(), strict=True)
    check_slope(case, "in2" if named(case) == "DynamicQuantizeMatMul" else None)


@dataclasses.dataclass
class Samples(quantization.CalibrationDataReader):
    left: list

    def get_next(self):
        return self.left.pop() if self.left else None


def quantised(model, folder, quantise, inputs, **settings):
    del model.opset_import[1:]
    quantise(model, folder / "q.onnx", **settings)
    return Case(onnx.load(folder / "q.onnx"), inputs)


def test_a_statically_quantised_network(tmp_path):
    body = """(float[2,3,8,8] x) => (float[2,5] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w, b)  l = LeakyRelu(c)  s = Sigmoid(c)  m = Mul(l, s)  a = Add(m, c)
        j = Concat<axis = 1>(a, l)  p = AveragePool<kernel_shape = [2, 2]>(j)  g = GlobalAveragePool(p)  f = Flatten(g)
        z = Gemm(f, v, t)  y = Softmax(z) }"""
    model = parse(body, {"w": floats(4, 3, 3, 3) / 4, "b": floats(4), "v": floats(8, 5) / 2, "t": floats(5)})
    inputs = {"x": floats(2, 3, 8, 8)}
    settings = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": quantization.QuantType.QUInt8}
    reader = Samples([inputs])
    case = quantised(
        model,
        tmp_path,
        quantization.quantize_static,
        inputs,
        calibration_data_reader=reader,
        reduce_range=True,
        **settings,
    )
    assert sum(node.domain == "com.microsoft" for node in case.model.graph.node) >= 8
    np.testing.assert_allclose(case.run()[0], case.oracle()[0], atol=3 / 256)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantised_lstm(tmp_path, per_channel):
    body = """(float[5,3,6] x) => (float[5,2,3,4] y) {
        y = LSTM<direction = "bidirectional", hidden_size = 4>(x, w, r, b) }"""
    model = parse(body, {"w": floats(2, 16, 6) / 2, "r": floats(2, 16, 4) / 2, "b": floats(2, 32) / 2})
    inputs = {"x": floats(5, 3, 6)}
    case = quantised(model, tmp_path, quantization.quantize_dynamic, inputs, per_channel=per_channel, reduce_range=True)
    assert named(case) == "DynamicQuantizeLSTM"
    # ONNX Runtime also rounds the activations, to 255 levels over a range of about six.
    np.testing.assert_allclose(case.run()[0], case.oracle()[0], atol=0.025)
    check_slope(case)
