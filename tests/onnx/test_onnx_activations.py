"""Activations at the ends of float32's range and in their tails, against their formulas in float64."""

import numpy as np
import pytest
from making import f32, floats, node
from scipy.special import erfc, expit

TINY, HUGE = np.finfo(np.float32).tiny, np.finfo(np.float32).max
MAGNITUDES = [TINY / 10, TINY, 1e-10, 1e-4, 0.75, 1.25, 20, 75, 100, 1000, HUGE, np.inf]
EXTREMES = f32([0, *MAGNITUDES, *(-m for m in MAGNITUDES)])
ORDINARY = [np.random.default_rng(n).uniform(-1, 1, n).astype(np.float32) for n in (1, 2, 4, 9, 100_000)]


def softplus(x):
    return np.logaddexp(0, x)


def exponential(gamma, alpha):
    return (
        lambda x: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
        lambda x: gamma * np.where(x > 0, 1, alpha * np.exp(x)),
    )


def gated(gate, slope):
    """x * gate(x), with its limits at infinity."""
    return (
        lambda x: np.where(gate(x) == 0, 0, x * gate(x)),
        lambda x: gate(x) + np.where(slope(x) == 0, 0, x * slope(x)),
    )


# An operator, its attributes, its value and its slope.
ACTIVATIONS = [
    ("Sigmoid", {}, expit, lambda x: expit(x) * expit(-x)),
    ("HardSigmoid", {}, lambda x: np.clip(0.2 * x + 0.5, 0, 1), lambda x: 0.2 * (abs(x) < 2.5)),
    ("Tanh", {}, np.tanh, lambda x: 1 / np.cosh(x) ** 2),
    ("Relu", {}, lambda x: np.maximum(x, 0), lambda x: 1.0 * (x > 0)),
    ("Elu", {"alpha": 0.1}, *exponential(1, 0.1)),
    ("LeakyRelu", {"alpha": 0.1}, lambda x: np.where(x > 0, x, 0.1 * x), lambda x: np.where(x > 0, 1, 0.1)),
    ("ThresholdedRelu", {"alpha": 0.1}, lambda x: np.where(x > 0.1, x, 0), lambda x: 1.0 * (x > 0.1)),
    ("Selu", {}, *exponential(1.05070102, 1.67326319)),
    ("Selu", {"alpha": 1.8, "gamma": 0.5}, *exponential(0.5, 1.8)),
    ("Selu", {"alpha": -1.8, "gamma": -0.5}, *exponential(-0.5, -1.8)),
    ("Softplus", {}, softplus, expit),
    ("Softsign", {}, lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))), lambda x: (1 + abs(x)) ** -2),
    ("ScaledTanh", {"alpha": 2.0, "beta": 1.5}, lambda x: 2 * np.tanh(1.5 * x), lambda x: 3 / np.cosh(1.5 * x) ** 2),
    ("ParametricSoftplus", {"alpha": 2.0, "beta": 1.5}, lambda x: 2 * softplus(1.5 * x), lambda x: 3 * expit(1.5 * x)),
    ("Swish", {}, *gated(expit, lambda x: expit(x) * expit(-x))),
    ("HardSwish", {}, *gated(lambda x: np.clip(x / 6 + 0.5, 0, 1), lambda x: (abs(x) < 3) / 6)),
    ("Mish", {}, *gated(lambda x: np.tanh(softplus(x)), lambda x: expit(x) / np.cosh(softplus(x)) ** 2)),
    ("Gelu", {}, *gated(lambda x: erfc(-x / 2**0.5) / 2, lambda x: np.exp(-x * x / 2) / (2 * np.pi) ** 0.5)),
]


def in_float32(formula, x):
    with np.errstate(all="ignore"):
        return formula(x.astype(np.float64)).astype(np.float32)


@pytest.mark.parametrize(("operator", "attributes", "value", "slope"), ACTIVATIONS, ids=[a[0] for a in ACTIVATIONS])
def test_value_and_both_derivatives(operator, attributes, value, slope):
    for x in (EXTREMES, *ORDINARY):
        case = node(operator, x, opset=24, **attributes)
        # Values are right in proportion, down to the smallest normal number. Slopes are right to a rounding of one.
        np.testing.assert_allclose(case.run()[0], in_float32(value, x), rtol=1e-5, atol=TINY, equal_nan=False)
        for derivative in (case.gradients()[0], case.slope()):
            np.testing.assert_allclose(derivative, in_float32(slope, x), rtol=1e-5, atol=5e-7, equal_nan=False)


def test_softplus_and_its_slope_are_accurate_in_the_tail():
    case = node("Softplus", f32([-75]))
    np.testing.assert_allclose([case.run()[0], case.gradients()[0]], 2.6786e-33, rtol=1e-4)


@pytest.mark.parametrize("operator", ["Sigmoid", "HardSigmoid"])
def test_sigmoids_stay_between_zero_and_one(operator):
    (y,) = node(operator, np.concatenate([EXTREMES, 30 * ORDINARY[-1]])).run()
    assert y.min() == 0 and y.max() == 1


def test_tanh_gelu_has_the_limits_of_gelu():
    x = EXTREMES[abs(EXTREMES) >= 20]
    case = node("Gelu", x, approximate="tanh")
    np.testing.assert_array_equal(case.run()[0], np.maximum(x, 0))
    np.testing.assert_array_equal(case.gradients()[0], x > 0)


def test_the_threshold_itself_is_cut_off():
    assert node("ThresholdedRelu", f32([0.5]), opset=9, alpha=0.5).run()[0] == 0


@pytest.mark.parametrize(("shape", "slope_shape"), [((2, 2), (2, 2)), ((2, 2), ()), ((2, 2, 2), (2, 1))])
def test_prelu_broadcasts_its_slope(shape, slope_shape):
    x, slope = floats(*shape), floats(*slope_shape)
    x.flat[:2] = np.inf, -1000
    np.testing.assert_array_equal(node("PRelu", x, slope).run()[0], np.where(x < 0, slope * x, x))


def test_a_prelu_vector_is_by_channel_only_before_opset_7():
    x, slope = -np.ones((2, 3, 3), np.float32), f32([1, 2, 3])
    np.testing.assert_array_equal(node("PRelu", x, slope, opset=6).run()[0], x * slope[:, None])
    np.testing.assert_array_equal(node("PRelu", x, slope, opset=7).run()[0], x * slope)
