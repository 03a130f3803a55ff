"""Checks a model's derivatives in both modes.

A float64 copy of the model is checked against its own finite differences. The model as it is, which runs on other
kernels, is then checked against that copy. The copy always runs on the CPU.
"""

import burnish
import numpy as np
from burnish._containers import flatten, has_containers

import onnx
from onnx import TensorProto, helper, numpy_helper

FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)

# Relative to the largest element. Derivatives chain a few dozen roundings.
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 3e-2, "bfloat16": 2e-1}
STEP = 1e-6
DIFFERENCE_TOLERANCE = 1e-5

# Float inputs that are settings or bit patterns, and have no derivative.
NOT_DIFFERENTIABLE = {"Resize": (1, 2), "Upsample": (1,), "Dropout": (1,), "BitCast": (0,)}


def walk(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from walk(attribute.g)


def _tensor_type(declared):
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return _tensor_type(getattr(declared, kind).elem_type)
    return declared.tensor_type


def _fixed_names(model):
    nodes = model.graph.node
    return {
        name for node in nodes for i, name in enumerate(node.input) if i in NOT_DIFFERENTIABLE.get(node.op_type, ())
    }


def is_differentiable(model):
    """True if a float input that is no setting may reach a float output. Outputs with no declared type count."""
    fixed = _fixed_names(model)
    inputs = [_tensor_type(port.type).elem_type for port in model.graph.input if port.name not in fixed]
    outputs = [_tensor_type(port.type).elem_type for port in model.graph.output]
    return any(t in FLOATS for t in inputs) and any(t in (*FLOATS, TensorProto.UNDEFINED) for t in outputs)


def _widen_tensor(tensor):
    if tensor.data_type in FLOATS:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float64), tensor.name))


def _widen_node(node):
    given = {attribute.name for attribute in node.attribute}
    if node.op_type == "LayerNormalization" and "stash_type" not in given:
        node.attribute.append(helper.make_attribute("stash_type", TensorProto.DOUBLE))
    if node.op_type == "ConstantOfShape" and "value" not in given:
        node.attribute.append(helper.make_attribute("value", numpy_helper.from_array(np.zeros(1))))
    for attribute in node.attribute:
        if attribute.name in ("value_float", "value_floats"):
            value = np.array(helper.get_attribute_value(attribute), np.float64)
            attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(value)))
        elif attribute.HasField("t"):
            _widen_tensor(attribute.t)
        elif attribute.name in ("to", "dtype", "output_dtype", "softmax_precision") and attribute.i in FLOATS:
            attribute.i = TensorProto.DOUBLE


def in_float64(original):
    model = onnx.ModelProto.FromString(original.SerializeToString())
    for graph in walk(model.graph):
        for tensor in graph.initializer:
            _widen_tensor(tensor)
        for node in graph.node:
            _widen_node(node)
    for port in model.graph.input:
        if port.type.tensor_type.elem_type in FLOATS:
            port.type.tensor_type.elem_type = TensorProto.DOUBLE
    return model


def _is_float(array):
    return array.dtype.name in TOLERANCES


def _wide(arrays):
    return {name: a.astype(np.float64) if _is_float(a) else a for name, a in arrays.items()}


def _assert_close(actual, expected, tolerance, what):
    assert actual.shape == expected.shape, what
    scale = max(np.abs(expected).max(initial=0), 1)
    error = np.abs(actual.astype(np.float64) - expected).max(initial=0)
    assert error <= tolerance * scale, f"{what}: off by {error} at a scale of {scale}"


def _nudged(array, rng):
    """Test inputs like to sit on ties and at the ends of a domain, where there is no derivative."""
    wide = array.astype(np.float64)
    moved = wide * (1 - rng.uniform(0.02, 0.04, wide.shape)) + rng.uniform(0.002, 0.01, wide.shape)
    return np.asarray(moved).astype(array.dtype)


def check_gradients(model, inputs, device="cpu"):
    if has_containers(model):
        flat = flatten(model, inputs, threads=1)
        model, inputs = flat.model, flat.inputs
    rng = np.random.default_rng(0)
    inputs = {name: np.asarray(array) for name, array in inputs.items()}
    wrt = [name for name, array in inputs.items() if _is_float(array) and name not in _fixed_names(model)]
    assert wrt, "the model has no input to differentiate"
    inputs |= {name: _nudged(inputs[name], rng) for name in wrt}
    native = burnish.load(model.SerializeToString(), threads=1, device=device)
    exact = burnish.load(in_float64(model).SerializeToString(), threads=1)

    def draw(like):
        return np.asarray(rng.standard_normal(like.shape)).astype(like.dtype)

    outputs = {name: array for name, array in native.run(inputs).items() if _is_float(array)}
    # Such as the scores that attention has masked.
    finite = {name: np.isfinite(array.astype(np.float64)) for name, array in outputs.items()}
    cotangents = {name: np.where(finite[name], draw(array), np.zeros_like(array)) for name, array in outputs.items()}
    point = _wide(inputs)
    gradients = exact.vjp(point, _wide(cotangents), wrt)

    # Each input moves alone, so that a large derivative cannot hide a small one's error.
    tangents = {name: draw(inputs[name]) for name in wrt}
    total = dict.fromkeys(outputs, 0.0)
    for moving in wrt:
        direction = tangents[moving].astype(np.float64)
        slopes = exact.jvp(point, {name: np.zeros_like(point[name]) for name in wrt} | {moving: direction})
        ahead, behind = (exact.run(point | {moving: point[moving] + step * direction}) for step in (STEP, -STEP))
        products = [np.zeros(1)]
        for name, kept in finite.items():
            differences = (ahead[name][kept] - behind[name][kept]) / (2 * STEP)
            _assert_close(slopes[name][kept], differences, DIFFERENCE_TOLERANCE, f"d {name} / d {moving}")
            total[name] += slopes[name][kept]
            products.append(slopes[name][kept] * cotangents[name][kept].astype(np.float64))
        terms = np.concatenate(products)
        error = abs(terms.sum() - (gradients[moving] * direction).sum())
        assert error <= TOLERANCES["float64"] * max(np.abs(terms).sum(), 1), f"the two modes differ for {moving}"

    tolerance = max(TOLERANCES[array.dtype.name] for array in [*outputs.values(), *tangents.values()])
    slopes = native.jvp(inputs, tangents)
    for name, kept in finite.items():
        _assert_close(slopes[name][kept], total[name], tolerance, f"the tangent of {name}")
    for name, gradient in native.vjp(inputs, cotangents, wrt).items():
        _assert_close(gradient, gradients[name], tolerance, f"the gradient of {name}")
