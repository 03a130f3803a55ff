"""Values and derivatives where they are easily got wrong: infinities, zeros, repeats and empty axes."""

import burnish.backend
import numpy as np
import pytest
import standard_cases
from making import f32, floats, graph, i64, node
from numpy.testing import assert_allclose, assert_array_equal

INF = np.inf


def test_pow_has_finite_gradients_at_zero_and_negative_bases():
    base, exponent = node("Pow", f32([0, 0, 0, -2, -2]), f32([2, 1, 0, 2, 3])).gradients()
    assert_allclose(base, [0, 1, 0, -4, 12], rtol=1e-6)
    assert_array_equal(exponent, 0)


@pytest.mark.parametrize(("function", "slope"), [("Sqrt", 0.25), ("Log", 0.25), ("Reciprocal", -1 / 16)])
def test_the_unused_branch_of_where_makes_no_nan(function, slope):
    case = graph(
        f"""(float[3] x) => (float[3] y) {{
            zero = Constant<value = float {{0}}>()  c = Greater(x, zero)  f = {function}(x)  y = Where(c, f, x) }}""",
        x=f32([-1, 0, 4]),
    )
    assert_allclose([case.gradients()[0], case.slope()], [[1, 1, slope]] * 2, rtol=1e-6)


def test_log_softmax_of_huge_and_masked_inputs():
    case = node("LogSoftmax", f32([[1e30, 0, -1e30], [-INF, 5, 5]]))
    assert_allclose(case.run()[0], [[0, -1e30, -2e30], [-INF, -np.log(2), -np.log(2)]], rtol=1e-6)
    assert_allclose(case.gradients()[0], [[-2, 1, 1], [1, -0.5, -0.5]], rtol=1e-6)


def test_log_sum_exp_of_huge_and_infinite_inputs():
    case = node("ReduceLogSumExp", f32([[3e38, 3e38], [-INF, 1], [-INF, -INF], [INF, 0]]), i64([1]), keepdims=0)
    assert_allclose(case.run()[0], [3e38, 1, -INF, INF], rtol=1e-6)
    (gradient,) = case.gradients()
    assert_allclose(gradient[:2], [[0.5, 0.5], [0, 1]], rtol=1e-6)
    assert np.isfinite(gradient).all()


def test_norms_have_a_zero_gradient_at_zero():
    assert_array_equal(node("ReduceL2", f32([0, 0])).gradients()[0], 0)
    assert_array_equal(node("LpNormalization", f32([0, 0])).gradients()[0], 0)


def test_products_have_gradients_at_zeros():
    assert_array_equal(node("ReduceProd", f32([2, 0, 3])).gradients()[0], [0, 6, 0])
    assert_array_equal(node("CumProd", f32([2, 0, 3]), i64(0), opset=26).gradients()[0], [1, 8, 0])


def test_a_singular_determinant_has_its_cofactors_as_gradient():
    assert_allclose(node("Det", f32([[0, 2], [0, 3]])).gradients()[0], [[3, 0], [-2, 0]], atol=1e-6)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_gather_gradients_count_repeated_and_negative_indices(threads):
    indices = np.random.default_rng(0).integers(-7, 7, 20_000)
    counts = np.bincount(indices % 7)
    assert_array_equal(node("Gather", floats(7, 33), indices).gradients(threads)[0].T, np.tile(counts, (33, 1)))
    assert_array_equal(node("Gather", floats(3, 7), indices, axis=1).gradients(threads)[0], np.tile(counts, (3, 1)))
    assert_array_equal(node("GatherElements", floats(7), indices).gradients(threads)[0], counts)
    assert_array_equal(node("GatherND", floats(7), indices[:, None]).gradients(threads)[0], counts)


def test_only_the_last_write_to_a_place_has_a_gradient():
    data, updates = node("ScatterElements", floats(3), i64([1, -2]), floats(2)).gradients()
    assert_array_equal(data, [1, 0, 1])
    assert_array_equal(updates, [0, 1])


def test_input_that_a_stride_leaves_over_has_a_zero_gradient():
    x = f32([[np.arange(8)]])
    assert_array_equal(node("Conv", x, f32([[[1, 2]]]), strides=[4]).gradients()[0], [[[1, 2, 0, 0, 1, 2, 0, 0]]])
    assert_array_equal(node("MaxPool", x, kernel_shape=[3], strides=[3]).gradients()[0], [[[0, 0, 1, 0, 0, 1, 0, 0]]])


def test_ceil_mode_starts_no_window_in_the_padding():
    settings = {"kernel_shape": [2], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    assert_array_equal(node("MaxPool", f32([[[-1, -2, -3]]]), **settings).run()[0], [[[-1, -2]]])
    assert_array_equal(node("AveragePool", f32([[[-1, -2, -3]]]), **settings).run()[0], [[[-1, -2.5]]])


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("MatMul", floats(3, 0), floats(0, 40)), np.zeros((3, 40))),
        (node("Gemm", floats(3, 0), floats(0, 2), f32([1, 2])), np.tile([1, 2], (3, 1))),
        (node("Einsum", floats(3, 0), floats(0), equation="ij,j"), np.zeros(3)),
        (node("ReduceSum", floats(40, 0), i64([1])), np.zeros((40, 1))),
        (node("ReduceProd", floats(0, 40), i64([0])), np.ones((1, 40))),
        (node("Pad", floats(0, 2), i64([2, 0, 1, 0]), f32(7)), np.full((3, 2), 7)),
        (node("Conv", floats(0, 2, 5), floats(3, 2, 2)), np.zeros((0, 3, 4))),
        (node("Conv", floats(1, 0, 5), floats(3, 0, 2)), np.zeros((1, 3, 4))),
        (node("Gather", floats(5, 8), i64([])), np.zeros((0, 8))),
        (node("Softmax", floats(2, 0)), np.zeros((2, 0))),
        (node("LayerNormalization", floats(0, 4), floats(4)), np.zeros((0, 4))),
        (node("GRU", floats(0, 2, 3), floats(1, 3, 3), floats(1, 3, 1), outputs=[0, 1]), np.zeros((1, 2, 1))),
    ],
    ids=lambda value: value.model.graph.node[0].op_type if hasattr(value, "model") else "",
)
def test_empty_axes_leave_no_stale_memory(case, expected):
    node("Exp", np.full(4096, np.nan, np.float32)).gradients()
    assert_array_equal(case.run()[0], expected.astype(np.float32), strict=True)
    if case.model.graph.node[0].op_type not in ("Gemm", "Pad"):
        assert not any(gradient.any() for gradient in case.gradients())


@pytest.mark.parametrize("length", [1, 257, 600, 48_000])
def test_long_fourier_transforms(length):
    x = floats(2, length, 2)
    expected = np.fft.fft(x.astype(np.float64) @ [1, 1j])
    assert_allclose(node("DFT", x).run()[0] @ [1, 1j], expected, rtol=0, atol=1e-5 * abs(expected).max())


def test_a_query_that_may_see_no_key_makes_no_nan():
    case = node("Attention", *floats(3, 1, 1, 2, 4), np.array([[True, False], [False, False]]), opset=23)
    assert all(np.isfinite(array).all() for array in [*case.run(), *case.gradients()])


def test_one_model_follows_conditions_and_lengths_that_change():
    model = graph(
        """(float[N] x) => (float[M] y) {
            zero = Constant<value = float {0}>()  total = ReduceSum<keepdims = 0>(x)  c = Greater(total, zero)
            y = If(c) <then_branch = a () => (float[M] p) { keep = Greater(x, zero)  p = Compress(x, keep) },
                       else_branch = b () => (float[N] q) { q = Neg(x) }> }"""
    ).load()
    for x, y in [([3, -1, 2], [3, 2]), ([-3, 1, 0], [3, -1, 0]), ([-1, 4, 5], [4, 5]), ([9, 0, 0], [9])]:
        assert_array_equal(model.run({"x": f32(x)})["y"], y)


def test_float16_is_rounded_only_by_casts_and_at_the_end():
    case = graph(
        """(float[1] x, float16[1] big) => (float16[1] y, float[1] z) {
            h = Cast<to = 10>(x)  s = Add(h, big)  y = Sub(s, big)  z = Cast<to = 1>(h) }""",
        x=f32([0.1]),
        big=np.float16([512]),
    )
    assert_array_equal(case.run(), [np.float16([0.1])] * 2)


def test_a_long_loop_is_not_unrolled():
    case = graph(
        """(double x, int64 n, bool c) => (double y) {
            y = Loop(n, c, x) <body = b (int64 i, bool go, double h) => (bool on, double next) {
                on = Identity(go)  next = Add(h, x) }> }""",
        x=np.array(2.0),
        n=i64(30_000),
        c=np.array(True),
    )
    assert case.run()[0] == 60_002 and case.gradients()[0] == 30_001


def test_the_standard_case_that_its_runner_cannot_compare():
    model = standard_cases.load_model("test_loop16_seq_none")
    (sequence,) = burnish.backend.run_model(model, standard_cases.load_inputs("test_loop16_seq_none", model))
    assert [element.tolist() for element in sequence] == [0, *(list(range(1, n + 1)) for n in range(1, 6))]
