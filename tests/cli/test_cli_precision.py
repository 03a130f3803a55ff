"""bfloat16 and the instruction set, through the command."""

import os

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, save_model, weights_of
from measure import has_bf16
from toolchain import ON_ARM, USUAL_ISA
from torch.nn import functional

GRAPH = """(float[n,3,12,12] x) => (float[n,16] y) {
    a = Conv<strides=[2,2]>(x, filters)
    b = Tanh(a)
    c = Flatten(b)
    y = Gemm<transB=1>(c, matrix)
}"""
TRAIN = "train model.onnx --data data.npz --optimizer sgd --batch-size 64 --no-shuffle --log log.jsonl"
EMULATED = {"BURNISH_MAX_CPU_ISA": USUAL_ISA, "BURNISH_EMULATE_BF16": "1"}


@pytest.fixture(params=["emulated", "native"])
def unit(request, monkeypatch):
    if request.param == "native" and not has_bf16():
        pytest.skip("this processor has no instructions for bfloat16")
    for name, value in (EMULATED if request.param == "emulated" else {}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def weights(rng):
    weights = {"filters": rng.normal(0, 0.2, (24, 3, 3, 3)), "matrix": rng.normal(0, 0.1, (16, 600))}
    weights = {name: array.astype(np.float32) for name, array in weights.items()}
    save_model("model.onnx", GRAPH, weights)
    np.savez("data.npz", x=rng.normal(size=(64, 3, 12, 12)).astype(np.float32), y=rng.integers(0, 16, 64))
    return weights


class Round(torch.autograd.Function):
    """Rounds a product's operand on the way forward, or its cotangent on the way back."""

    @staticmethod
    def forward(context, x, is_operand):
        context.is_operand = is_operand
        return x.bfloat16().float() if is_operand else x.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient if context.is_operand else gradient.bfloat16().float(), None


def torch_losses(weights, steps, rate):
    def rounded(product, a, b, **options):
        return Round.apply(product(Round.apply(a, True), Round.apply(b, True), **options), False)

    x, y = (torch.from_numpy(np.load("data.npz")[name]) for name in "xy")
    filters, matrix = (torch.tensor(array, requires_grad=True) for array in weights.values())
    optimizer = torch.optim.SGD([filters, matrix], rate)
    for _ in range(steps):
        hidden = torch.tanh(rounded(functional.conv2d, x, filters, stride=2))
        loss = functional.cross_entropy(rounded(functional.linear, hidden.flatten(1), matrix), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def test_bf16_follows_pytorch_with_the_same_roundings_and_repeats_its_bits(unit, weights):
    line = f"{TRAIN} --steps 5 --lr 0.2 --threads 2"
    result = burnish(f"{line} --precision bf16 --out a.onnx", env=os.environ | {"BURNISH_VERBOSE": "1"})
    assert "float32 is used" not in result.stderr
    assert "ConvolutionToWeights,direct_bf16" in result.stderr and "gemm_bf16" in result.stderr
    rounded = logged_losses()
    np.testing.assert_allclose(rounded, list(torch_losses(weights, 5, 0.2)), rtol=1e-4)
    burnish(f"{line} --precision bf16 --out b.onnx")
    assert logged_losses() == rounded
    burnish(f"{line} --out c.onnx")
    assert logged_losses() != rounded


def test_bf16_keeps_updates_too_small_for_it(unit, weights):
    burnish(f"{TRAIN} --steps 1 --lr 1e-4 --precision bf16 --out tuned.onnx")
    change = np.abs(weights_of("tuned.onnx")["matrix"] - weights["matrix"])
    assert 0 < np.median(change) and change.max() < 1e-4


def test_check_passes_bf16_kernels(unit, weights):
    burnish("check model.onnx --precision bf16 --batch-size 16")


def test_without_a_unit_bf16_is_float32_and_says_why(weights, monkeypatch):
    monkeypatch.setenv("BURNISH_MAX_CPU_ISA", USUAL_ISA.upper())
    monkeypatch.delenv("BURNISH_EMULATE_BF16", raising=False)
    assert "slower" in burnish(f"{TRAIN} --steps 2 --precision bf16 --out a.onnx").stderr
    asked = logged_losses()
    burnish(f"{TRAIN} --steps 2 --out b.onnx")
    assert logged_losses() == asked


@pytest.mark.skipif(ON_ARM, reason="float32 has one instruction set there")
def test_the_instruction_set_can_be_lowered(weights, monkeypatch):
    def losses_with(name):
        monkeypatch.setenv("BURNISH_MAX_CPU_ISA", name)
        burnish(f"{TRAIN} --steps 3 --lr 0.2 --out tuned.onnx")
        return burnish("--version").stdout, logged_losses()

    (best, fused), (lowest, unfused) = losses_with("amx"), losses_with("sse2")
    assert "sse2" in lowest
    np.testing.assert_allclose(unfused, fused, rtol=1e-5)
    # SSE2 has no fused multiply-add, so its last bits differ.
    assert (unfused == fused) == ("sse2" in best)


def test_an_unknown_instruction_set_is_refused(weights, monkeypatch):
    monkeypatch.setenv("BURNISH_MAX_CPU_ISA", "avx1024")
    assert ("i8mm_bf16" if ON_ARM else "avx512_bf16") in burnish(f"{TRAIN} --out tuned.onnx", status=2).stderr
