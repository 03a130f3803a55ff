"""Quantised files run on integers. ONNX Runtime is the oracle with its optimiser off, so its sums do not saturate."""

import numpy as np
import pytest
from making import Case, f32, floats, i64, node, parse
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from test_onnx_quantised import Samples, quantised

from onnx import numpy_helper

_rng = np.random.default_rng(18)
FLOAT_KERNELS = {"MatMul", "Convolution", "MaxPool"}


@pytest.fixture
def traced(monkeypatch, capfd):
    """Runs a case, and gives its outputs and the names of its kernels."""
    monkeypatch.setenv("BURNISH_VERBOSE", "1")

    def run(case):
        outputs = list(case.load(threads=2).run(case.inputs).values())
        lines = "".join(capfd.readouterr()).splitlines()
        return outputs, {line.split(",")[3] for line in lines if line.startswith("burnish_verbose,exec")}

    return run


def with_constants(case, *variable):
    for port in [port for port in case.model.graph.input if port.name not in variable]:
        case.model.graph.input.remove(port)
        case.model.graph.initializer.append(numpy_helper.from_array(case.inputs.pop(port.name), port.name))
    return case


def any_levels(dtype, *shape):
    return _rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def step_of_output(case):
    scale = next(node for node in case.model.graph.node if node.output[0] == "y").input[1]
    return numpy_helper.to_array(next(tensor for tensor in case.model.graph.initializer if tensor.name == scale))


BLOCKS = """(float[2,3,24,24] x) => (float[2,20] y) {
    a = Conv<pads = [2, 2, 2, 2]>(x, stem, b)  r = Relu(a)
    p = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(r)
    c = Conv<pads = [1, 1, 1, 1]>(p, dense, b)  s = Sigmoid(c)  m = Mul(c, s)
    d = Conv<pads = [1, 1, 1, 1], group = 32>(m, depthwise, b)
    g = GlobalAveragePool(d)  e = Conv(g, gate, b)  t = Sigmoid(e)  n = Mul(t, d)  o = Add(n, p)
    j = Concat<axis = 1>(o, m)  h = GlobalAveragePool(j)  f = Flatten(h)  y = Gemm<transB = 1>(f, head, last) }"""


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel"),
    [
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, True),
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, False),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8, True),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, False),
    ],
)
def test_a_convolutional_network_stays_in_integers(tmp_path, traced, form, activations, weights, per_channel):
    shapes = {"stem": (32, 3, 5, 5), "dense": (32, 32, 3, 3), "depthwise": (32, 1, 3, 3), "gate": (32, 32, 1, 1)}
    arrays = {name: f32(floats(*shape) / np.sqrt(np.prod(shape[1:]))) for name, shape in shapes.items()}
    model = parse(BLOCKS, arrays | {"head": floats(20, 64) / 8, "b": floats(32) / 4, "last": floats(20)})
    inputs = {"x": floats(2, 3, 24, 24)}
    settings = {"quant_format": form, "activation_type": activations, "weight_type": weights}
    reader = Samples([inputs])
    case = quantised(
        model,
        tmp_path,
        quantization.quantize_static,
        inputs,
        calibration_data_reader=reader,
        per_channel=per_channel,
        **settings,
    )
    (ours,), kernels = traced(case)
    np.testing.assert_allclose(ours, case.oracle()[0], 0, 1.01 * step_of_output(case))
    assert kernels >= {"IntegerConv", "IntegerMatMul", "LookUp", "MulLevels", "AddLevels", "MaxPoolLevels", "SumLevels"}
    assert not kernels & FLOAT_KERNELS
    # The gradient takes the same roundings in floats, and must still arrive.
    assert np.abs(case.gradients()[0]).max() > 0


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamically_quantised_layers(tmp_path, traced, per_channel):
    body = """(float[2,9,300] x, float[2,8,6,6] image) => (float[2,9,40] y, float[2,12,4,4] z) {
        p = MatMul(x, w)  y = Add(b, p)  z = Conv(image, filters) }"""
    model = parse(body, {"w": floats(300, 40), "b": floats(40), "filters": floats(12, 8, 3, 3)})
    inputs = {"x": floats(2, 9, 300), "image": floats(2, 8, 6, 6)}
    settings = {"weight_type": QuantType.QUInt8, "per_channel": per_channel}
    case = quantised(model, tmp_path, quantization.quantize_dynamic, inputs, **settings)
    outputs, kernels = traced(case)
    for ours, theirs in zip(outputs, case.oracle(), strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 1e-6 * np.abs(theirs).max())
    assert kernels >= {"IntegerConv", "IntegerMatMul"} and not kernels & FLOAT_KERNELS


@pytest.mark.parametrize("dtypes", [(np.uint8, np.int8), (np.int8, np.int8), (np.int8, np.uint8)])
def test_sums_neither_saturate_nor_round(traced, dtypes):
    a, b = any_levels(dtypes[0], 5, 2001), any_levels(dtypes[1], 2001, 19)
    a[0], b[:, 0] = np.iinfo(a.dtype).max, np.iinfo(b.dtype).max
    a_zero, b_zero = np.array(np.iinfo(a.dtype).min, a.dtype), any_levels(b.dtype, 19)
    b_zero[0] = 0
    (ours,), kernels = traced(with_constants(node("MatMulInteger", a, b, a_zero, b_zero), "in0"))
    np.testing.assert_array_equal(ours, (a.astype(int) - a_zero) @ (b.astype(int) - b_zero))
    assert ours.max() > 2**24 and "IntegerMatMul" in kernels


@pytest.mark.parametrize("variable", [["in0"], ["in0", "in1"]])
def test_an_integer_convolution_is_exact(variable):
    x, w = any_levels(np.uint8, 2, 56, 16, 16), any_levels(np.uint8, 32, 56, 3, 3)
    case = with_constants(node("ConvInteger", x, w, np.array(7, np.uint8), pads=[1, 1, 1, 1]), *variable)
    np.testing.assert_array_equal(case.run()[0], case.oracle()[0], strict=True)


@pytest.mark.parametrize("channels", [16, 64, 128])
@pytest.mark.parametrize(
    "window", [{"pads": [2, 0, 1, 3]}, {"dilations": [2, 2]}, {"strides": [2, 1], "auto_pad": "SAME_UPPER"}], ids=str
)
def test_a_convolution_with_weights_from_an_input_is_exact_in_any_window(channels, window):
    x, w = any_levels(np.uint8, 2, channels, 17, 16), any_levels(np.uint8, 16, channels, 3, 3)
    case = with_constants(node("ConvInteger", x, w, np.array(7, np.uint8), **window), "in0", "in1")
    np.testing.assert_array_equal(case.run()[0], case.oracle()[0], strict=True)


def test_float_weights_that_the_graph_quantises_and_a_result_that_is_read_twice(traced):
    body = """(float[6,40] x) => (float[6,24] y, float[6,24] raw) {
        q = QuantizeLinear(x, step, middle)  d = DequantizeLinear(q, step, middle)
        levels = QuantizeLinear(w, steps, zeros)  v = DequantizeLinear(levels, steps, zeros)
        raw = MatMul(d, v)  c = Clip(raw, low, high)
        r = QuantizeLinear(c, step, middle)  y = DequantizeLinear(r, step, middle) }"""
    grids = {"step": f32(0.03), "middle": np.array(120, np.uint8), "low": f32(-1), "high": f32(2)}
    weights = {"w": floats(40, 24) / 4, "steps": f32(_rng.uniform(0.005, 0.01, 24)), "zeros": np.zeros(24, np.int8)}
    case = Case(parse(body, grids | weights), {"x": floats(6, 40)})
    (y, raw), kernels = traced(case)
    np.testing.assert_allclose(y, case.oracle()[0], 0, 0.0301)
    np.testing.assert_allclose(raw, case.oracle()[1], 0, 1e-5)
    assert "IntegerMatMul" in kernels


# Each goes on from d, which is x in levels, and v, a square matrix in levels, so that a wrong axis would still fit.
NEAR_MISSES = [
    "p = MatMul(d, v)  z = Add(p, column)",
    "p = MatMul(d, v)  z = Mul(column, p)",
    "p = MatMul(d, v)  t = Transpose(p)  z = Add(t, row)",
    "p = MatMul(d, v)  a = Add(p, row)  m = Mul(a, row)  z = Div(m, minus)",
    "p = MatMul(d, v)  z = Div(row, p)",
    "p = MatMul(d, v)  a = Add(p, row)  z = Mul(p, a)",
    "p = MatMul(d, v)  c = Relu(p)  z = Sub(c, p)",
    "z = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0>(d, v, row)",
    "z = MatMul(v, d)",
    "u = DequantizeLinear<axis = 0>(levels, steps)  z = MatMul(d, u)",
    "e = DequantizeLinear<axis = 1>(q, steps)  z = MatMul(e, v)",
    "e = Sub(d, step)  z = MatMul(e, v)",
    "e = Mul(d, minus)  z = MatMul(e, v)",
    "t = Transpose(q)  e = DequantizeLinear(t, step, middle)  z = Add(d, e)",
    "e = Mul(d, row)  z = Tanh(e)",
    "e = Neg(d)  f = Max(d, e)  z = Sqrt(f)",
    "p = MatMul(d, v)  z = Concat<axis = 0>(d, p, x)",
    "e = Reshape(d, image)  f = Mul(e, minus)  z = MaxPool<kernel_shape = [2, 2]>(f)",
    "e = Reshape(d, image)  z = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(e)",
    "z = ReduceMean(d, first)",
]


@pytest.mark.parametrize("middle", NEAR_MISSES)
@pytest.mark.parametrize("zero_point", [np.array(120, np.uint8), np.array(-9, np.int8)], ids=["uint8", "int8"])
def test_what_only_resembles_a_quantised_layer(middle, zero_point):
    body = f"""(float[20,20] x) => (float[] y) {{
        q = QuantizeLinear(x, step, middle)  d = DequantizeLinear(q, step, middle)  v = DequantizeLinear(levels, steps)
        {middle}  r = QuantizeLinear(z, step, middle)  y = DequantizeLinear(r, step, middle) }}"""
    constants = {
        "step": f32(0.03),
        "middle": zero_point,
        "minus": f32(-0.7),
        "row": floats(20),
        "column": floats(20, 1),
    }
    constants |= {"levels": any_levels(np.int8, 20, 20), "steps": f32(_rng.uniform(0.001, 0.004, 20))}
    case = Case(parse(body, constants | {"image": i64([1, 4, 10, 10]), "first": i64([0])}), {"x": floats(20, 20)})
    (ours,), (theirs,) = case.run(), case.oracle()
    np.testing.assert_allclose(ours, theirs, 0, 0.0301)
    assert np.mean(ours != theirs) < 0.1
