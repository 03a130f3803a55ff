"""LoRA, float16 files and quantised files."""

import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from onnxruntime import quantization
from torch import nn
from torch.nn import functional
from tuning_support import agrees, descent, export, function, inspect, pictures, score, sgd_losses

import onnx

FIXTURES = Path(__file__).parent / "fixtures"


def mixed():
    """A convolution, a MatMul and a Gemm."""

    def forward(self, x):
        return self.last(self.middle(self.conv(x).relu().flatten(2).transpose(1, 2)).relu().mean(1))

    return function(forward, conv=nn.Conv2d(3, 32, 3, 2, 1), middle=nn.Linear(32, 32), last=nn.Linear(32, 3))


def test_lora_follows_pytorch_and_is_folded_into_the_same_graph():
    x, y = pictures()
    model = mixed()
    export(model, "model.onnx", x)
    burnish("train model.onnx --data data.npz --lora 2 --steps 0 --out start.safetensors")
    burnish(f"train model.onnx --data data.npz --lora 2 --save-adapter adapter.safetensors {descent(4, 0.5)}")

    start = {
        name: torch.tensor(array, requires_grad=True)
        for name, array in safetensors.numpy.load_file("start.safetensors").items()
    }
    (middle,) = {name.rpartition(".")[0] for name in start} - {"conv.weight", "last.weight"}

    def adapted():
        conv = start["conv.weight.lora_B"].flatten(1) @ start["conv.weight.lora_A"].flatten(1)
        weights = {"conv.weight": model.conv.weight + conv.view_as(model.conv.weight)}
        for name, stored in (("middle", middle), ("last", "last.weight")):
            weights[f"{name}.weight"] = (
                getattr(model, name).weight + (start[f"{stored}.lora_A"] @ start[f"{stored}.lora_B"]).T
            )
        return torch.func.functional_call(model, weights, x)

    expected = sgd_losses(model, lambda: functional.cross_entropy(adapted(), y), 4, 0.5, list(start.values()))
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)
    np.testing.assert_allclose(agrees("tuned.onnx", x=x.numpy())["out"], adapted().detach(), atol=1e-5)
    assert onnx.load("tuned.onnx").graph.node == onnx.load("model.onnx").graph.node
    assert score("model.onnx", "data.npz", "--adapter adapter.safetensors") == score("tuned.onnx", "data.npz")


def test_patterns_choose_the_layers_and_an_adapter_carries_its_head():
    x, _ = pictures(classes=4)
    export(mixed(), "model.onnx", x)
    options = "--lora 2 --classes 4 --train-only middle.* --epochs 3 --save-adapter adapter.safetensors"
    burnish(f"train model.onnx --data data.npz {options} --out tuned.onnx")
    kinds = sorted(name.rpartition(".")[2] for name in safetensors.numpy.load_file("adapter.safetensors"))
    assert kinds == ["bias", "lora_A", "lora_B", "weight"]
    burnish("train model.onnx --adapter adapter.safetensors --data data.npz --steps 0 --out again.onnx")
    assert Path("again.onnx").read_bytes() == Path("tuned.onnx").read_bytes()


def test_wrong_adapters_are_refused():
    x, _ = pictures()
    export(mixed(), "model.onnx", x)
    other = mixed()
    other.conv = nn.Conv2d(3, 32, 5, 2, 2)
    export(other, "other.onnx", x)
    burnish("train model.onnx --data data.npz --lora 2 --out adapter.safetensors")
    rejects(
        "eval other.onnx --data data.npz --adapter adapter.safetensors", "adapter.safetensors", "conv.weight.lora_A"
    )
    safetensors.numpy.save_file({"w": np.zeros(2)}, "plain.safetensors")
    rejects("eval model.onnx --data data.npz --adapter plain.safetensors", "not an adapter")
    safetensors.numpy.save_file({"w": np.zeros(2)}, "newer.safetensors", {"burnish.adapter": "99"})
    rejects("eval model.onnx --data data.npz --adapter newer.safetensors", "version 99")
    rejects("train model.onnx --data data.npz --out bad.safetensors", "--lora")
    rejects("train model.onnx --data data.npz --lora 2 --train-only *.bias --out bad.onnx", "left to take LoRA")


@pytest.mark.parametrize(
    "value", [2, 2.0, "2", [2.0, 2.0], ["2", "2"], onnx.numpy_helper.from_array(np.array([2, 2])), onnx.TypeProto()]
)
def test_a_convolution_with_an_odd_attribute_takes_lora_or_is_refused_as_without(value):
    x, _ = pictures()
    export(mixed(), "model.onnx", x)
    model = onnx.load("model.onnx")
    attributes = model.graph.node[0].attribute
    attributes.append(onnx.helper.make_attribute("__note", value))
    onnx.save(model, "noted.onnx")
    for name in ("model", "noted"):
        burnish(f"train {name}.onnx --data data.npz --lora 2 --steps 2 --out {name}-tuned.onnx")
    np.testing.assert_equal(weights_of("noted-tuned.onnx"), weights_of("model-tuned.onnx"))

    attributes.remove(next(attribute for attribute in attributes if attribute.name == "strides"))
    attributes[-1].name = "strides"
    onnx.save(model, "wrong.onnx")
    rejects("train wrong.onnx --data data.npz --lora 2 --out bad.onnx", "wrong.onnx", "'strides' must be a list of int")


@pytest.mark.parametrize("name", ["adapter-1.safetensors", "adapter-2.safetensors"])
def test_a_stored_adapter_opens(name):
    w, v = np.array([[1, 2, 0], [0, 1, -1]], np.float32), np.ones((3, 5), np.float32)
    save_model(
        "model.onnx",
        "(float[N,2] x) => (float[N,5] out) { h = MatMul(x, w) out = Gemm(h, v, b) }",
        {"w": w, "v": v, "b": v[0]},
    )
    x = np.array([[1, -2], [0.5, 3]], np.float32)
    np.savez("x.npz", x=x)
    burnish(f"run model.onnx --adapter {FIXTURES / name} --data x.npz --out out.npz")
    stored = safetensors.numpy.load_file(FIXTURES / name)
    change = stored["w.lora_A"] @ stored["w.lora_B"]
    assert np.abs(change).max() > 0.01
    expected = x @ (w + change) @ stored["new_head.weight"] + stored["new_head.bias"]
    np.testing.assert_allclose(np.load("out.npz")["out"], expected, atol=1e-6)


def test_a_float16_file_adds_up_steps_too_small_for_it():
    weight = np.ones((2, 1), np.float16) * np.float16([[1], [1.5]])
    save_model("model.onnx", "(float16[N,2] x) => (float16[N,1] out) { out = MatMul(x, w) }", {"w": weight})
    x = np.ones((4, 2), np.float16)
    np.savez("data.npz", x=x, y=np.full((4, 1), 9.0))
    result = burnish("train model.onnx --data data.npz --validate data.npz --lr 1e-4 --steps 200 --out tuned.onnx")
    tuned = weights_of("tuned.onnx")["w"]
    assert tuned.dtype == np.float16
    np.testing.assert_allclose(tuned - weight, 0.02, atol=1e-3)
    assert last_loss(result) == pytest.approx(score("tuned.onnx", "data.npz")["loss"], rel=1e-4)
    agrees("tuned.onnx", 1e-3, x=x)


def last_loss(result):
    return float(re.findall(r"loss ([\d.e-]+)", result.stdout)[-1])


def test_gradients_pass_a_rounding_as_in_pytorch():
    graph = "(float[N] x) => (float[N] out) { q = QuantizeLinear(x, step, zero) out = DequantizeLinear(q, step, zero) }"
    save_model("model.onnx", graph, {"step": np.array(0.1, np.float32), "zero": np.array(7, np.uint8)})
    x = torch.tensor([-5, -0.76, -0.74, 0, 3.33, 24.84, 24.86, float("inf")], requires_grad=True)
    np.savez("data.npz", x=x.detach())
    burnish("grad model.onnx --data data.npz --wrt x --out gradients.npz")
    torch.fake_quantize_per_tensor_affine(x, 0.1, 7, 0, 255).sum().backward()
    np.testing.assert_allclose(np.load("gradients.npz")["x"], x.grad, rtol=1e-6)


def test_gradients_pass_an_integer_product_as_they_would_the_float_one():
    rng = np.random.default_rng(0)
    graph = """(float[N,8] x) => (float[N,3] out) {
        q, step, zero = DynamicQuantizeLinear(x)  p = MatMulInteger(q, w, zero)  f = Cast<to = 1>(p)  out = Mul(f, step)
    }"""
    w, x = rng.integers(-99, 99, (8, 3), np.int8), rng.standard_normal((5, 8)).astype(np.float32)
    save_model("model.onnx", graph, {"w": w})
    np.savez("data.npz", x=x)
    burnish("grad model.onnx --data data.npz --wrt x --out gradients.npz")
    inner = (x > x.min()) & (x < x.max())  # the two extremes set the step too
    expected = np.broadcast_to(w.sum(1), x.shape)
    np.testing.assert_allclose(np.load("gradients.npz")["x"][inner], expected[inner], rtol=1e-5)


def test_a_quantised_weight_has_its_layers_alias():
    export(mixed(), "float.onnx", pictures()[0])
    quantization.quantize_dynamic("float.onnx", "model.onnx", ["MatMul"], per_channel=True)
    (weight,) = (weight for weight in inspect("model.onnx")["weights"] if weight["alias"] == "middle.weight")
    assert (weight["dtype"], weight["shape"]) == ("int8", [32, 32])


def statically(x):
    batches = iter([{"x": x.numpy()}])
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda self: next(batches, None)})()
    quantization.quantize_static("float.onnx", "model.onnx", reader, per_channel=True)


def dynamically(x):
    quantization.quantize_dynamic("float.onnx", "model.onnx", weight_type=quantization.QuantType.QUInt8)


def to_four_bits(x):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load("float.onnx"), block_size=16)
    quantizer.process()
    onnx.save(quantizer.model.model, "model.onnx")


@pytest.mark.parametrize(
    ("quantise", "operator"),
    [(statically, "DequantizeLinear"), (dynamically, "MatMulInteger"), (to_four_bits, "MatMulNBits")],
)
@pytest.mark.parametrize("options", ["--lora 4 --train-only conv.*", "--lora 4 --classes 3", "--classes 3 --freeze *"])
def test_a_quantised_file_passes_gradients_to_an_adapter_or_a_head(quantise, operator, options):
    x, _ = pictures(48)
    model = mixed()
    nn.init.normal_(model.middle.weight, std=0.3), nn.init.normal_(model.last.weight, std=0.5)
    export(model, "float.onnx", x)
    quantise(x)
    result = burnish(
        f"train model.onnx --data data.npz --validate data.npz {options} --lr 0.01 --epochs 30 --out tuned.onnx"
    )
    assert operator in {node.op_type for node in onnx.load("tuned.onnx").graph.node}
    before, after = weights_of("model.onnx"), weights_of("tuned.onnx")
    assert all(
        np.array_equal(before[name], after[name])
        for name in before.keys() & after.keys()
        if before[name].dtype.kind != "f"
    )
    written = score("tuned.onnx", "data.npz")["loss"]
    assert written < 0.5 * score("model.onnx", "data.npz")["loss"]
    assert last_loss(result) == pytest.approx(written, abs=2e-4)
    # One rounding that falls the other way moves an output by a level, which is 1/255 of its range.
    agrees("tuned.onnx", 2 / 255, x=x.numpy())
