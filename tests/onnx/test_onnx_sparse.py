"""Sparse initializers: they stay sparse in a product, train at their pattern, and are saved as they came."""

import burnish
import numpy as np
import pytest
import torch
from making import Case, f32, floats, i64, parse
from numpy.testing import assert_allclose, assert_array_equal

import onnx
from onnx import helper, numpy_helper


def with_sparse(model, values, indices, shape):
    parts = numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices, "places")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))
    return model


def thinned(*shape):
    return np.maximum(floats(*shape) - 0.5, 0)


def model_of(body, weight, x):
    shape = ",".join(map(str, x.shape))
    model = parse(f"(float[{shape}] x) => (float y) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return with_sparse(model, weight[weight != 0], np.flatnonzero(weight), weight.shape)


@pytest.mark.parametrize(
    ("body", "w_shape", "x_shape", "in_torch"),
    [
        ("y = MatMul(x, w)", (6, 5), (2, 3, 4, 6), lambda x, w: x @ w),
        ("y = MatMul(x, w)", (6, 5), (6,), lambda x, w: x @ w),
        ("y = MatMul(w, x)", (6, 5), (5,), lambda x, w: w @ x),
        ("y = MatMul(w, x)", (6, 5), (2, 3, 5, 4), lambda x, w: w @ x),
        ("y = MatMul(x, w)", (3, 6, 5), (3, 2, 6), lambda x, w: x @ w),
        ("y = MatMul(x, w)", (3, 6, 5), (6,), lambda x, w: x @ w),
        ("y = MatMul(w, x)", (3, 6, 5), (2, 1, 5, 4), lambda x, w: w @ x),
        ("y = MatMul(x, w)", (2, 2, 6, 5), (3, 6), lambda x, w: x @ w),
        ("y = Gemm<transB = 1, alpha = 2.0>(x, w)", (5, 6), (4, 6), lambda x, w: 2 * x @ w.T),
        ("t = Transpose(w)  y = MatMul(t, x)", (5, 6), (5, 2), lambda x, w: w.T @ x),
    ],
)
def test_products_and_their_gradients(body, w_shape, x_shape, in_torch):
    weight, x = thinned(*w_shape), floats(*x_shape)
    case = Case(model_of(body, weight, x), {"x": x})
    assert_allclose(case.run()[0], case.oracle()[0], atol=1e-5)
    leaves = [torch.tensor(each, requires_grad=True) for each in (x, weight)]
    y = in_torch(*leaves)
    cotangent = floats(*y.shape)
    y.backward(torch.tensor(cotangent))
    found = case.load().vjp(case.inputs, {"y": cotangent}, ["x", "w"])
    assert_allclose(found["x"], leaves[0].grad, atol=1e-5)
    assert_allclose(found["w"], leaves[1].grad.numpy()[weight != 0], atol=1e-5)


@pytest.mark.parametrize("body", ["y = MatMul(x, w)", "y = Gemm<transB = 1>(x, w)"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_weight_of_a_million_square_is_never_made_dense(body, dtype):
    size, name = 1_000_000, "float16" if dtype == np.float16 else "float"
    model = parse(f"({name}[1,{size}] x) => ({name}[1,{size}] y) {{ {body} }}")
    with_sparse(model, np.array([2, 3], dtype), i64([[size - 1, 4], [4, size - 1]]), [size, size])
    x = np.zeros((1, size), dtype)
    x[0, [4, -1]] = 1, 10
    loaded = Case(model, {}).load()
    y = loaded.run({"x": x})["y"]
    assert y[0, [4, -1]].tolist() == ([30, 2] if "Gemm" in body else [20, 3]) and np.count_nonzero(y) == 2
    assert loaded.vjp({"x": x}, {"y": x}, ["w"])["w"].tolist() == [10, 10]


def test_training_follows_pytorch_at_the_pattern_and_saves_it_sparse(tmp_path):
    weight, x, y = thinned(12, 7), floats(32, 12), floats(32, 7)
    original = model_of("y = MatMul(x, w)", weight, x)
    model = burnish.load(original.SerializeToString())
    model.train({"x": x, "target": y}, loss="mse", optimizer="sgd", lr=0.5, steps=5, batch_size=32)
    model.save(tmp_path / "tuned.onnx")

    expected = torch.tensor(weight)
    for _ in range(5):
        slope = torch.func.grad(lambda w: torch.nn.functional.mse_loss(torch.tensor(x) @ w, torch.tensor(y)))(expected)
        expected -= 0.5 * slope * torch.tensor(weight != 0)
    saved = onnx.load(tmp_path / "tuned.onnx")
    assert_allclose(Case(saved, {"x": x}).oracle()[0], x @ expected.numpy(), atol=1e-5)
    saved.graph.sparse_initializer[0].values.CopyFrom(original.graph.sparse_initializer[0].values)
    assert saved.metadata_props.pop().key == "burnish.recipe"
    assert saved == original


def test_one_that_is_not_multiplied_keeps_its_values(tmp_path):
    model = parse("(float[N,4] x) => (float[N,4] y) { a = MatMul(x, v)  y = Mul(a, w) }", {"v": floats(4, 4)})
    loaded = burnish.load(with_sparse(model, f32([1, 1]), i64([0, 2]), [4]).SerializeToString())
    loaded.train({"x": floats(8, 4), "target": floats(8, 4)}, loss="mse", steps=2)
    loaded.save(tmp_path / "tuned.onnx")
    assert onnx.load(tmp_path / "tuned.onnx").graph.sparse_initializer == model.graph.sparse_initializer


@pytest.mark.parametrize("dtype", [bool, np.int64, np.float16])
def test_other_dtypes_are_spread_exactly(dtype):
    model = parse("(float[1] x) => (float[2,2] y) { c = Cast<to = 1>(w)  y = Add(x, c) }")
    values = np.array([1, 1025]).astype(dtype)
    found = Case(with_sparse(model, values, i64([3, 0]), [2, 2]), {"x": f32([0])}).run()[0]
    assert_array_equal(found, [[values[1], 0], [0, 1]])


@pytest.mark.parametrize(
    ("indices", "message"), [([0, 4], "index 4 is out of range"), ([[0, 2], [0, 0]], "index 2"), ([0], "do not match")]
)
def test_bad_indices_are_named(indices, message):
    model = with_sparse(parse("(float[2] x) => (float[2] y) { y = MatMul(x, w) }"), f32([1, 2]), i64(indices), [2, 2])
    with pytest.raises(burnish.InputError, match=f"sparse tensor 'w': .*{message}"):
        burnish.load(model.SerializeToString())
