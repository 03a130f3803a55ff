"""Every public layer and criterion against PyTorch, or the formula: its value and both modes of its derivative.

driver/layer_driver.cpp holds the C++ side of each case, under the same name.
"""

import subprocess

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from toolchain import BUILD
from torch.nn import functional as F

# Of the largest element expected. float32 runs the tuned kernels, and float64 mostly the reference.
TOLERANCES = {"float32": 2e-5, "float64": 1e-10}


# An argument is a shape, for normal numbers, or one of these.
def shares(*shape):
    return lambda: torch.rand(shape) * 0.9 + 0.05


def integers(end, *shape):
    return lambda: torch.randint(end, shape)


def signs(*shape):
    return lambda: torch.randint(2, shape) * 2 - 1


def joined(*parts):
    return torch.cat([part.flatten() for part in parts])


def of_rank(name, x):
    return getattr(F, f"{name}{x.dim() - 2}d")


def local_convolution(x, w, b):
    patches = F.unfold(x, w.shape[-2:], dilation=(1, 2), padding=(1, 0), stride=(2, 1))
    return torch.einsum("nkp,pok->nop", patches, w.flatten(3).flatten(0, 1)).unflatten(2, w.shape[:2]) + b


def dense(indices, values):
    return values.new_zeros(len(values), 7).scatter_add(1, indices, values)


def index_linear(indices, values, largest, w):
    largest = largest.scatter_reduce(0, indices.flatten(), values.abs().flatten(), "amax").detach()
    return joined(dense(indices, values) / largest @ w, largest)


def batch_norm(x, scale, bias, mean, variance):
    # PyTorch's has no derivative for the statistics.
    y = ((x.movedim(1, -1) - mean) / (variance + 1e-5).sqrt() * scale + bias).movedim(-1, 1)
    torch.testing.assert_close(y, F.batch_norm(x, mean.detach(), variance.detach(), scale, bias))
    return y


def batch_norm_training(x, scale, bias, mean, variance):
    mean, variance = mean.detach().clone(), variance.detach().clone()
    return joined(F.batch_norm(x, mean, variance, scale, bias, training=True), mean, variance)


def multi_label_margin(x, flags):
    lists = [row.nonzero()[:, 0].tolist() + [-1] * int((row == 0).sum()) for row in flags]
    return F.multilabel_margin_loss(x, torch.tensor(lists))


IMAGES = (2, 3, 6, 7)
SPATIAL = [[(2, 3, 8)], [IMAGES], [(2, 2, 4, 5, 6)]]
ONE_AND_MANY = [[IMAGES], [IMAGES[1:]]]
PAIR = [(3, 4), (3, 4)]
NORMALISED = [[shape, (3,), (3,), (3,), shares(3)] for shape in [(5, 3), IMAGES, (2, 3, 2, 3, 4)]]

# name: (the function, and a list of arguments for each variant)
CASES = {
    "arithmetic": (lambda a, b: (a - b) * a / (2 + b**2) - a, PAIR, [(3, 1), (4,)]),
    "powers": (lambda a, b: joined(a.sqrt(), a**b, a.log(), a.log1p(), b.expm1()), [shares(3, 4), (3, 4)]),
    "curves": (lambda x: joined(x.exp(), x.sin(), x.cos(), x.erf(), x.floor(), x.abs()), [(5, 7)]),
    "extremes": (lambda a, b: joined(a.maximum(b), a.clamp(max=0.25), a.amax(), a.amin(0)), PAIR),
    "comparisons": (
        lambda a, b: joined(a.where(a < b, 2), b.where(a < 0, 1), a.where(a.argmax(1, True) == 2, b)),
        [(9, 3), (9, 3)],
    ),
    "reductions": (lambda x: joined(x.sum((0, -1)), x.mean(1), x.mean()), [IMAGES]),
    "views": (lambda a, b: torch.cat([a.T[[3, 1]], b.expand(2, 3)], 1), [(3, 4), (3,)]),
    "matmul": (torch.matmul, [(3, 4), (4, 5)], [(2, 1, 3, 4), (3, 4, 5)], [(4,), (4,)], [(3, 4), (4,)]),
    "lookup_table": (lambda table, indices: F.embedding(indices, table), [(5, 4), integers(5, 3, 6)]),
    "unflatten": (lambda a, b: b * 2, [(2, 3), (4, 5)]),
    "tanh": (torch.tanh, [IMAGES]),
    "hard_tanh": (F.hardtanh, [IMAGES]),
    "relu": (F.relu, [IMAGES]),
    "relu6": (lambda x: F.relu6(x * 4), [IMAGES]),
    "leaky_relu": (lambda x: F.leaky_relu(x, 0.1), [IMAGES]),
    "prelu": (lambda x, slope: F.prelu(x, slope.flatten()), [IMAGES, (3, 1, 1)], [IMAGES, (1,)]),
    "rrelu": (F.rrelu, [IMAGES]),
    "threshold": (lambda x: F.threshold(x, 0.3, -2), [IMAGES]),
    "soft_shrink": (F.softshrink, [IMAGES]),
    "elu": (lambda x: F.elu(x, 0.1), [IMAGES]),
    "selu": (F.selu, [IMAGES]),
    "gelu": (F.gelu, [IMAGES]),
    "silu": (F.silu, [IMAGES]),
    "sigmoid": (torch.sigmoid, [IMAGES]),
    "log_sigmoid": (lambda x: F.logsigmoid(x * 30), [IMAGES]),
    "hard_sigmoid": (lambda x: (x / 2 + 0.5).clamp(0, 1), [IMAGES]),
    "scaled_tanh": (lambda x: 2 * torch.tanh(1.5 * x), [IMAGES]),
    "softplus": (lambda x: joined(F.softplus(x), F.softplus(x, 2)), [IMAGES]),
    "parametric_softplus": (lambda x: 2 * F.softplus(1.5 * x), [IMAGES]),
    "softsign": (F.softsign, [IMAGES]),
    "glu": (lambda x: F.glu(x, 2), [IMAGES]),
    "softmax": (lambda x: joined(x.softmax(-1), x.softmax(1)), [IMAGES]),
    "log_softmax": (lambda x: joined(x.log_softmax(-1), x.log_softmax(1)), [IMAGES]),
    "convolution": (
        lambda x, w, b: of_rank("conv", w)(x, w, b, stride=2, padding=1),
        [(2, 3, 8), (4, 3, 3), (4,)],
        [IMAGES, (4, 3, 3, 2), (4,)],
        [IMAGES[1:], (4, 3, 3, 2), (4,)],
        [(2, 2, 4, 5, 6), (3, 2, 2, 3, 3), (3,)],
    ),
    "dilated_convolution": (lambda x, w: F.conv2d(x, w, None, (1, 2), (2, 0), (2, 3)), [IMAGES, (4, 3, 3, 2)]),
    "grouped_convolution": (
        lambda x, w, b: of_rank("conv", w)(x, w, b, groups=3),
        [IMAGES, (3, 1, 3, 3), (3,)],
        [IMAGES, (6, 1, 3, 3), (6,)],
        [(2, 3, 8), (3, 1, 3), (3,)],
        [(2, 6, 5, 5), (9, 2, 2, 2), (9,)],
    ),
    "transposed_convolution": (
        lambda x, w, b: of_rank("conv_transpose", w)(x, w, b, 2, 1, output_padding=1, groups=2, dilation=2),
        [(2, 4, 3, 4), (4, 3, 3, 2), (6,)],
        [(4, 3, 4), (4, 3, 3, 2), (6,)],
        [(1, 2, 2, 3, 2), (2, 2, 2, 2, 3), (4,)],
    ),
    "local_convolution": (local_convolution, [IMAGES, (3, 5, 4, 3, 3, 2), (4, 3, 5)]),
    "max_pool": (lambda x: of_rank("max_pool", x)(x, 3, 2, 1), *SPATIAL),
    "dilated_max_pool": (lambda x: F.max_pool2d(x, (2, 3), 2, 1, (2, 1), True), *ONE_AND_MANY),
    "max_pool_indices": (lambda x: F.max_pool2d(x, 3, 2, 1, 1, True, True)[1] + 0 * x.sum(), *ONE_AND_MANY),
    "max_unpool": (
        lambda x, y: F.max_unpool2d(y, F.max_pool2d(x, 2, return_indices=True)[1], 2, output_size=(4, 7)),
        [(2, 3, 4, 7), (2, 3, 2, 3)],
        [(3, 4, 7), (3, 2, 3)],
    ),
    "average_pool": (lambda x: of_rank("avg_pool", x)(x, 3, 2, 1, True), *SPATIAL),
    "average_pool_inside": (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), *ONE_AND_MANY),
    "lp_pool": (lambda x: joined(F.lp_pool2d(x, 2, (2, 3)), F.lp_pool2d(x, 4, 2, 1)), *ONE_AND_MANY),
    "feature_lp_pool": (lambda x: x.unfold(1, 3, 2).norm(3, -1), [(2, 8, 3)]),
    "subsampling": (
        lambda x, w, b: F.avg_pool2d(x, (2, 3), 2) * 6 * w[:, None, None] + b[:, None, None],
        [IMAGES, (3,), (3,)],
    ),
    "adaptive_max_pool": (lambda x: F.adaptive_max_pool2d(x, (3, 9)), [(2, 3, 8, 7)], [(3, 7, 20)]),
    "adaptive_average_pool": (lambda x: F.adaptive_avg_pool3d(x, (3, 1, 9)), [(2, 2, 8, 5, 7)], [(2, 7, 2, 20)]),
    # PyTorch takes the offset of the last axis first.
    "fractional_max_pool": (
        lambda x, u: F.fractional_max_pool2d(x, (2, 3), (4, 5), _random_samples=u.detach().flip(-1)),
        [(2, 3, 9, 13), shares(2, 3, 2)],
    ),
    "linear": (F.linear, [(2, 3, 4), (5, 4), (5,)], [(4,), (5, 4), (5,)]),
    "sparse_linear": (lambda i, v, w, b: dense(i, v) @ w + b, [integers(7, 4, 3), (4, 3), (7, 5), (5,)]),
    "index_linear": (index_linear, [integers(7, 4, 3), (4, 3), shares(7), (7, 5)]),
    "euclidean": (lambda x, w: (x[..., None, :] - w).norm(2, -1), [(3, 4), (5, 4)], [(4,), (5, 4)]),
    "weighted_euclidean": (lambda x, w, c: (c * (x[:, None] - w)).norm(2, -1), [(3, 4), (5, 4), (5, 4)]),
    "batch_norm": (batch_norm, *NORMALISED),
    "batch_norm_training": (batch_norm_training, *NORMALISED),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (7,), w, b), [IMAGES, (7,), (7,)]),
    "local_response_norm": (lambda x: F.local_response_norm(x, 3, 0.5, 0.75, 2), [(2, 6, 3, 4)]),
    "upsample_nearest": (lambda x: F.interpolate(x, (7, 8)), [(2, 3, 3, 4)]),
    "upsample_bilinear": (lambda x: F.interpolate(x, (7, 2), mode="bilinear"), [(2, 3, 3, 5)]),
    "upsample_trilinear": (
        lambda x: F.interpolate(x, (5, 1, 9), mode="trilinear", align_corners=True),
        [(2, 2, 3, 2, 4)],
    ),
    "pad_constant": (lambda x: F.pad(x, (-1, 3, 1, 2), value=1.5), *ONE_AND_MANY),
    "pad_reflect": (lambda x: F.pad(x, (0, 3, 1, 2), "reflect"), *ONE_AND_MANY),
    "pad_edge": (lambda x: F.pad(x, (-1, 3, 1, 2), "replicate"), *ONE_AND_MANY),
    "cross_entropy": (F.cross_entropy, [(6, 4), integers(4, 6)], [(4,), integers(4)], [IMAGES, integers(3, 2, 6, 7)]),
    "smoothed_cross_entropy": (
        lambda x, y, w: F.cross_entropy(x, y, w.detach(), ignore_index=1, label_smoothing=0.2),
        [(12, 4), integers(4, 12), shares(4)],
    ),
    "soft_cross_entropy": (lambda x, y: F.cross_entropy(x, y, label_smoothing=0.1), [IMAGES, shares(*IMAGES)]),
    "nll_loss": (
        lambda x, y, w: F.nll_loss(x, y, w.detach(), ignore_index=2),
        [(12, 4), integers(4, 12), shares(4)],
        [IMAGES, integers(3, 2, 6, 7), shares(3)],
    ),
    "unreduced_nll_loss": (lambda x, y: F.nll_loss(x.mT, y, reduction="none"), [(2, 5, 4), integers(4, 2, 5)]),
    # Two symbols make many repeats. Some targets are empty, and some too long for their frames.
    "ctc_loss": (
        lambda x, *rest: joined(*(F.ctc_loss(x.log_softmax(2), *rest, 0, how, True) for how in ("mean", "none"))),
        [(9, 40, 3), lambda: torch.randint(1, 3, (40, 6)), lambda: torch.randint(1, 10, (40,)), integers(7, 40)],
    ),
    "last_blank_ctc_loss": (
        lambda x, *rest: F.ctc_loss(x.log_softmax(2), *rest, 4, "sum"),
        [lambda: 10 * torch.randn(300, 2, 5), integers(4, 2, 60), lambda: torch.tensor([300, 170]), integers(61, 2)],
    ),
    "mse_loss": (lambda x, y: joined(F.mse_loss(x, y), F.mse_loss(x, y, reduction="sum")), PAIR),
    "l1_loss": (lambda x, y: joined(F.l1_loss(x, y), x.abs().sum()), PAIR),
    "huber_loss": (lambda x, y: joined(F.smooth_l1_loss(x, y), F.huber_loss(x, y, delta=0.5)), PAIR),
    "bce_loss": (lambda x, y, w: F.binary_cross_entropy(x, y, w.detach()), [shares(3, 4), shares(3, 4), shares(4)]),
    "bce_with_logits_loss": (lambda x, y: F.binary_cross_entropy_with_logits(x * 40, y), [(3, 4), shares(3, 4)]),
    "kl_div_loss": (lambda x, y: F.kl_div(x, y.relu().detach(), reduction="none").mean(), PAIR),
    "margin_loss": (lambda x, y: (1 - x * y).clamp(min=0).mean(), [(3, 4), signs(3, 4)]),
    "soft_margin_loss": (lambda x, y: F.soft_margin_loss(x, y.to(x.dtype)), [(3, 4), signs(3, 4)]),
    "multi_label_margin_loss": (multi_label_margin, [(4, 5), integers(2, 4, 5)]),
}
VARIANTS = {
    f"{name}.{number}-{dtype}": (function, arguments, dtype)
    for name, (function, *variants) in CASES.items()
    for number, arguments in enumerate(variants)
    for dtype in TOLERANCES
}


def prepare(path, function, arguments, dtype):
    """Writes a case's inputs, and gives its result and gradients, with the tangents and the cotangent."""
    torch.manual_seed(0)
    drawn = [argument() if callable(argument) else torch.randn(argument) for argument in arguments]
    xs = [x.double().requires_grad_() if x.is_floating_point() else x for x in drawn]
    y = function(*xs)
    cotangent = torch.randn(y.shape).double()
    y.backward(cotangent)
    tangents = [torch.randn(x.shape).to(x.dtype) for x in xs]
    given = {"c": cotangent, **{f"x{i}": x for i, x in enumerate(xs)}, **{f"t{i}": t for i, t in enumerate(tangents)}}
    np.savez(path, **{k: v.detach().numpy().astype(dtype if v.is_floating_point() else int) for k, v in given.items()})
    gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in xs]
    return y.detach().numpy(), [g.numpy() for g in gradients], [t.numpy() for t in tangents], cotangent.numpy()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    expected = {name: prepare(folder / f"{name}.npz", *variant) for name, variant in VARIANTS.items()}
    driver = subprocess.run([BUILD / "tests" / "layer_driver", folder], capture_output=True, text=True, check=True)
    return folder, expected, dict(line.split(": ", 1) for line in driver.stdout.splitlines())


@pytest.mark.parametrize("name", VARIANTS)
def test_layer(results, name):
    folder, expected, errors = results
    assert name not in errors, errors[name]
    y, gradients, tangents, cotangent = expected[name]
    found = np.load(folder / f"{name}.out")
    dtype = VARIANTS[name][2]
    tolerance = TOLERANCES[dtype]
    assert found["y"].dtype == dtype
    for key, wanted in [("y", y), *((f"g{i}", gradient) for i, gradient in enumerate(gradients))]:
        assert found[key].shape == wanted.shape
        assert_allclose(found[key], wanted, rtol=0, atol=tolerance * np.abs(wanted).max(), err_msg=key)
    # PyTorch lacks forward mode for some of these, so it is checked by <J t, c> = <t, J' c>, for random t and c.
    terms = np.concatenate([(t * g).ravel() for t, g in zip(tangents, gradients, strict=True)])
    assert (found["tangent"] * cotangent).sum() == pytest.approx(terms.sum(), abs=tolerance * np.linalg.norm(terms))
