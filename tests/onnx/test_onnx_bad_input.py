"""A bad model or value gives an InputError that says where the fault is."""

import burnish
import numpy as np
import operator_table
import pytest
from making import Case, f32, floats, graph, i64, node, parse

from onnx import TensorProto, helper

X = floats(2, 3)
IMAGE = floats(1, 2, 4, 4)

BAD_NODES = [
    (node("Gather", X, i64([2])), "index 2 is out of range"),
    (node("Gather", X, i64([-(2**63)])), "out of range"),
    (node("GatherElements", X, i64([[0, 3]]), axis=1), "index 3 is out of range"),
    (node("GatherND", X, i64([[0, -4]])), "index -4 is out of range"),
    (node("ScatterND", X, i64([[2]]), floats(1, 3)), "index 2 is out of range"),
    (node("ScatterElements", X, i64([[5]]), floats(1, 1), reduction="add"), "index 5 is out of range"),
    (node("SoftmaxCrossEntropyLoss", X, i64([0, 3])), "index 3 is out of range"),
    (node("MaxUnpool", floats(1, 1, 1), i64([[[9]]]), kernel_shape=[2]), "index 9 is out of range"),
    (node("RoiAlign", IMAGE, f32([[0, 0, 1, 1]]), i64([1])), "index 1 is out of range"),
    (node("Softmax", X, axis=2), "axis 2 is out of range"),
    (node("Softmax", X, axis="last"), "'axis' must be an integer"),
    (
        node("com.microsoft.GroupQueryAttention", X, sliding_window_cache=1),
        "'sliding_window_cache=1' is not implemented",
    ),
    (node("com.microsoft.GroupQueryAttention", X, *[None] * 15, X), "input 16 ('in16') is not implemented"),
    (node("Concat", X, X), "'axis' is missing"),
    (node("Transpose", X, perm=[0, 0]), "twice"),
    (node("Cast", X, to=99), "99 is not a known ONNX element type"),
    (node("ScaledTanh", X, alpha=1.0), "'beta' is missing"),
    (node("Conv", IMAGE, floats(1, 2, 3, 3), strides=[0, 1]), "'strides' is [0,1]"),
    (node("Conv", IMAGE, floats(1, 2, 3, 3), pads=[1]), "'pads' is [1]"),
    (node("Conv", IMAGE, floats(1, 3, 3, 3)), "has 2 channels"),
    (node("Conv", IMAGE), "input 1 is missing"),
    (node("MaxPool", IMAGE, kernel_shape=[5, 5]), "larger than"),
    (node("DepthToSpace", IMAGE, blocksize=0), "'blocksize' must be a positive count"),
    (node("Resize", IMAGE, None, f32([1, 1, 2, 2]), mode="area"), "one of: nearest, linear, cubic"),
    (node("Resize", IMAGE, None, f32([1, 1, np.nan, 2])), "a scale must be positive"),
    (node("Reshape", X, i64([4, -1])), "cannot reshape"),
    (node("Expand", X, i64([2**40, 2**40, 1, 1])), "more elements than any memory holds"),
    (node("Slice", X, i64([0]), i64([1]), i64([0]), i64([0])), "a step is zero"),
    (node("Split", X, i64([1, 1]), axis=1, outputs=2), "do not add up"),
    (node("Range", f32(0), f32(1), f32(0)), "the step is zero"),
    (node("Einsum", X, equation="ijk->i"), "does not name the axes"),
    (node("Add", X, floats(2)), "do not broadcast"),
    (node("Relu", X, outputs=2), "lists 2 outputs"),
    (node("LSTM", floats(2, 1, 3), floats(1, 8, 2), floats(1, 8, 2)), "W must have the shape [1,8,3]"),
]


def message_of(case):
    with pytest.raises(burnish.InputError) as caught:
        case.run()
    return str(caught.value)


@pytest.mark.parametrize(("case", "phrase"), BAD_NODES, ids=[phrase for _, phrase in BAD_NODES])
def test_a_bad_node_is_named_once(case, phrase):
    message = message_of(case)
    assert message.count(f"node 'it' ({case.model.graph.node[0].op_type})") == 1
    assert phrase in message


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("{ [first] a = Add(x, y)  y = Neg(a) }", "node 'first' (Add) depends on its own result"),
        ("{ [first] y = Add(x, w) }", "node 'first' (Add): nothing in the model gives the value 'w'"),
        ("{ y = Neg(x)  y = Abs(x) }", "'y' is defined twice"),
        ("{ a = Neg(x) }", "nothing in the model gives the value 'y'"),
        ("{ a = Frob(x)  b = Frob(a)  y = local.Nick(b) }", "not supported: Frob (2), local.Nick (1)"),
        (
            """{ y = local.F(x) } <domain: "local", opset_import: ["local": 1]> F (p) => (q) { q = local.F(p) }""",
            "the function 'F' calls itself",
        ),
        (
            """{ c = Constant<value = bool {1}>()
                 [spin] y = Loop(, c, x) <body = b (int64 i, bool go, float[2,3] h) => (bool go, float[2,3] h) {}> }""",
            "may never end",
        ),
    ],
)
def test_a_bad_graph(body, phrase):
    assert phrase in message_of(graph(f"(float[2,3] x) => (float[2,3] y) {body}", x=X))


def test_a_newer_opset_is_not_guessed_at():
    assert "opset 99 is newer" in message_of(node("Relu", X, opset=99))


def test_numbers_are_not_taken_for_strings():
    assert "string" in message_of(graph("(string[2,3] x) => (string[2,3] y) { y = Identity(x) }", x=X))


def test_every_operator_refuses_an_attribute_that_it_does_not_know():
    for name in operator_table.registered():
        assert "the attribute 'novel=3' is not implemented" in message_of(node(name, X, novel=3))


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "it holds 8 bytes, but float32[3] needs 12"),
        ({"dims": [3], "float_data": [1, 2]}, "it holds 2 numbers, but float32[3] needs 3"),
        ({"dims": [2**40]}, "it holds 0 numbers"),
        ({"dims": [-3], "raw_data": bytes(12)}, "negative length"),
        ({"dims": [2**62, 4], "raw_data": bytes(12)}, "more elements than any memory holds"),
    ],
)
def test_a_tensor_whose_bytes_do_not_match_its_shape(fields, phrase):
    model = parse("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    message = message_of(Case(model, {"x": X}))
    assert "tensor 'w'" in message and phrase in message


def test_a_bad_tensor_in_an_attribute_names_its_node():
    case = node("ConstantOfShape", i64([2]))
    value = TensorProto(data_type=TensorProto.INT64, dims=[1], raw_data=bytes(3))
    case.model.graph.node[0].attribute.append(helper.make_attribute("value", value))
    assert "node 'it' (ConstantOfShape): it holds 3 bytes" in message_of(case)


def test_every_truncation_is_refused():
    model = parse("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }", {"w": floats(3)})
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(burnish.InputError):
            burnish.load(whole[:length])
