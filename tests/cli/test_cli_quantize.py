"""burnish quantize, whose files are run by ONNX Runtime."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from cli_support import burnish, oracle, rejects, save_model, weights_of
from numpy.testing import assert_allclose, assert_array_equal
from task_support import WORDS, answers, save_table, save_tokenizer, score, sentences

import onnx


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def normal(rng, *shape):
    return np.float32(rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]) if len(shape) > 2 else shape[0]))


def quantize(options):
    result = json.loads(burnish(f"quantize m.onnx --out q.onnx --json {options}").stdout)
    onnx.checker.check_model("q.onnx")
    return result


def noise(got, expected):
    return np.sqrt(np.mean((got - expected) ** 2) / expected.var())


def operators_run(path):
    """Those that are left when ONNX Runtime has fused what it can."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    onnxruntime.InferenceSession(path, options)
    return Counter(node.op_type for node in onnx.load("fused.onnx").graph.node)


def own_output(path, data="data.npz", options=""):
    burnish(f"run {path} --data {data} --out out.npz {options}")
    return next(iter(np.load("out.npz").values()))


def save_cnn(rng, opset=18, change=lambda weights: None):
    graph = """(float[N,8,12,12] x) => (float[N,4] logits) {
        a = Conv<pads=[1,1,1,1]>(x, w1, b1) b = Relu(a) c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
        d = Conv<pads=[1,1,1,1]>(c, w2, b2) gate = Sigmoid(d) e = Mul(d, gate) f = Add(c, e)
        g = Conv<strides=[2,2]>(f, w3) h = Relu(g) row = Flatten(h) logits = Gemm(row, w4) }"""
    weights = {"w1": normal(rng, 48, 8, 3, 3), "w2": normal(rng, 48, 48, 3, 3), "w3": normal(rng, 32, 48, 3, 3)}
    weights |= {"b1": normal(rng, 48), "b2": normal(rng, 48), "w4": normal(rng, 128, 4)}
    change(weights)
    save_model("m.onnx", graph, weights, f'"": {opset}')
    x = rng.random((120, 8, 12, 12), np.float32)
    logits = np.sort(oracle("m.onnx", x=x))
    x = x[np.argsort(logits[:, -2] - logits[:, -1])[:40]]  # those that are no near ties
    np.savez("data.npz", x=x, y=oracle("m.onnx", x=x).argmax(1))
    return x


@pytest.mark.parametrize("opset", [11, 18])
def test_a_calibrated_cnn_runs_in_integers(rng, opset):
    x = save_cnn(rng, opset)
    result = quantize("--bits 8 --data data.npz")
    assert (result["integer_layers"], result["weight_only_layers"], result["float_layers"]) == (3, 0, 1)
    assert Path("q.onnx").stat().st_size < 0.35 * Path("m.onnx").stat().st_size
    assert result["before"]["weight_bytes"] == sum(weight.nbytes for weight in weights_of("m.onnx").values())
    assert result["before"]["score"]["metrics"]["accuracy"] == 1
    assert result["after"]["score"]["metrics"] == score("q.onnx --data data.npz")["metrics"]
    assert noise(oracle("q.onnx", x=x), oracle("m.onnx", x=x)) < 0.05
    assert noise(oracle("q.onnx", x=x), own_output("q.onnx")) < 0.01
    run = operators_run("q.onnx")
    assert (run["QLinearConv"], run["QLinearAdd"], run["QLinearMul"]) == (3, 1, 1)
    assert run["QuantizeLinear"] == (1 if opset > 11 else 2)  # MaxPool takes integers from opset 12
    stored = weights_of("q.onnx")
    errors = stored["w2_quantized"] - weights_of("m.onnx")["w2"] / stored["w2_scale"][:, None, None, None]
    assert np.abs(errors).max() < 1 and np.abs(errors.sum((2, 3))).max() < 0.501
    assert_allclose(own_output("q.onnx", options="--batch-size 1"), own_output("q.onnx"), atol=0.01)
    rejects("quantize q.onnx --out again.onnx", "quantised already")


def test_sums_do_not_saturate_without_vnni(rng):
    """Every weight and input is at the top of its range."""
    x = save_cnn(rng, change=lambda weights: weights["w1"].fill(0.02))
    np.savez("data.npz", x=(x := np.float32(x > 0.1)))
    quantize("--data data.npz")
    assert int(np.abs(weights_of("q.onnx")["w1_quantized"]).max()) * 255 * 2 < 2**15
    assert noise(oracle("q.onnx", x=x), oracle("m.onnx", x=x)) < 0.05


def test_the_bias_of_a_dead_channel_fits(rng):
    def kill(weights):
        weights["w1"][:8] *= np.float32([0, 1e-30, 1e-12, 1e-9] * 2)[:, None, None, None]
        weights["b1"][:8] = 1

    x = save_cnn(rng, change=kill)
    assert quantize("--data data.npz")["integer_layers"] == 3
    assert noise(oracle("q.onnx", x=x), oracle("m.onnx", x=x)) < 0.05


def test_a_tail_that_joins_pixels_and_scores_stays_in_float(rng):
    graph = """(float[N,8,6,6] x) => (float[N,8,4,4] out) {
        a = Conv(x, w1) b = Relu(a) sides = Conv(b, w2) logits = Conv(b, w3)
        boxes = Mul(sides, stride) scores = Sigmoid(logits) out = Concat<axis=1>(boxes, scores) }"""
    weights = {"w1": normal(rng, 32, 8, 3, 3), "w2": normal(rng, 4, 32, 1, 1), "w3": normal(rng, 4, 32, 1, 1)}
    save_model("m.onnx", graph, weights | {"stride": np.float32(640)})
    np.savez("data.npz", x=(x := rng.random((8, 8, 6, 6), np.float32)))
    assert quantize("--data data.npz")["integer_layers"] == 1
    assert_allclose(oracle("q.onnx", x=x)[:, 4:], oracle("m.onnx", x=x)[:, 4:], atol=0.01)


def test_a_sensitive_layer_keeps_float_activations(rng):
    """One feature is so large that 8 bits would flatten the others."""
    graph = """(float[N,16] x) => (float[N,4] logits) {
        a = MatMul(x, w1) b = Tanh(a) c = Gemm<transB=1>(b, w2, b2) d = Relu(c) logits = MatMul(d, w3) }"""
    weights = {"w1": normal(rng, 16, 32), "w2": normal(rng, 32, 32), "b2": normal(rng, 32), "w3": normal(rng, 32, 4)}
    weights["w1"][0] = 0
    save_model("m.onnx", graph, weights)
    x = rng.standard_normal((400, 16), np.float32) * np.float32([1000] + 15 * [1])
    logits = np.sort(oracle("m.onnx", x=x))
    x = x[logits[:, -1] - logits[:, -2] > 0.05]
    np.savez("data.npz", x=x, y=(y := oracle("m.onnx", x=x).argmax(1)))
    for options, integer_layers in (("--data data.npz", 1), ("", 0)):
        assert quantize(options)["integer_layers"] == integer_layers
        assert (oracle("q.onnx", x=x).argmax(1) == y).mean() >= 0.99


def test_without_data_each_channel_of_the_weights_is_rounded(rng):
    x = save_cnn(rng, change=lambda weights: np.multiply(weights["w2"][:4], 1e-3, out=weights["w2"][:4]))
    result = quantize("")
    assert result["integer_layers"] == 0 and "score" not in result["after"] and result["after"]["seconds"] > 0
    rounded = weights_of("m.onnx")
    for name in ("w1", "w2", "w3"):
        steps = np.abs(rounded[name]).max((1, 2, 3), keepdims=True) / 127
        rounded[name] = np.round(rounded[name] / steps) * steps
    save_cnn(rng, change=lambda weights: weights.update(rounded))
    assert_allclose(oracle("q.onnx", x=x), oracle("m.onnx", x=x), atol=1e-5)


@pytest.mark.parametrize("width", [20, 32, 70, 96])
@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_four_bits_take_any_width(rng, width, dtype):
    """An identity gives back the weights as ONNX Runtime reads them."""
    graph = f"""({dtype}[N,{width}] x) => ({dtype}[N,7] hidden, {dtype}[N,40] out) {{
        hidden = Gemm<transB=1>(x, w1, b1) out = MatMul(hidden, w2) }}"""
    kind = np.float32 if dtype == "float" else np.float16
    weights = {"w1": kind(normal(rng, 7, width)), "b1": kind(normal(rng, 7)), "w2": kind(normal(rng, 7, 40))}
    save_model("m.onnx", graph, weights)
    np.savez("data.npz", x=(x := np.eye(width, dtype=kind)))
    quantize("--bits 4")
    nodes = [node for node in onnx.load("q.onnx").graph.node if node.op_type == "MatMulNBits"]
    assert [onnx.helper.get_node_attr_value(node, "bits") for node in nodes] == [4, 8]
    assert noise(np.float32(oracle("q.onnx", x=x) - weights["b1"]).T, np.float32(weights["w1"])) < 0.09
    burnish("run q.onnx --data data.npz --out out.npz")
    for name, expected in zip(
        ("hidden", "out"), onnxruntime.InferenceSession("q.onnx").run(None, {"x": x}), strict=True
    ):
        assert noise(np.float32(np.load("out.npz")[name]), np.float32(expected)) < 0.01


@pytest.mark.parametrize("options", ["--bits 4", "--data data.csv"])
def test_a_text_model_keeps_its_recipe_and_tokenizer(rng, options):
    graph = """(int64[N,L] input_ids) => (float[N,2] logits) {
        rows = Gather(table, input_ids) a = MatMul(rows, w1) b = Tanh(a)
        axis = Constant<value_ints=[1]>() mean = ReduceMean<keepdims=0>(b, axis) logits = MatMul(mean, w2) }"""
    weights = {"table": 6 * normal(rng, len(WORDS), 64), "w1": normal(rng, 64, 64), "w2": normal(rng, 64, 2)}
    save_model("base.onnx", graph, weights)
    save_tokenizer()
    texts = sentences(rng, 20, 3)
    save_table("data.csv", text=texts, label=(labels := ["long" if len(text) > 5 else "short" for text in texts]))
    burnish("train base.onnx --data data.csv --steps 60 --lr 0.01 --out m.onnx")
    burnish(f"quantize m.onnx {options} --out small/")
    assert weights_of("small/m.onnx")["table_quantized"].dtype == np.int8
    Path("tokenizer.json").unlink()
    assert [line["class"] for line in answers("small --data data.csv")] == labels
    ids = np.int64([[WORDS.index(word) for word in texts[0].split()]])
    assert_array_equal(oracle("small/m.onnx", input_ids=ids).argmax(1), [labels[0] == "short"])


def test_a_models_settings_go_into_a_new_folder_with_it(rng):
    save_cnn(rng)
    Path("config.json").write_text(json.dumps({"id2label": dict(enumerate("abcd"))}))
    burnish("quantize m.onnx --out small/")
    assert {line["class"] for line in answers("small --data data.npz")} <= set("abcd")
    Path("other").mkdir()
    assert "warning: other/q.onnx needs the settings" in burnish("quantize m.onnx --out other/q.onnx").stderr


def test_bad_input(rng):
    x = save_cnn(rng)
    rejects("quantize m.onnx --bits 3 --out q.onnx", "8 or 4")
    rejects("quantize m.onnx --out m.onnx", "would overwrite")
    rejects("quantize m.onnx --out missing/q.onnx", "missing/q.onnx")
    np.savez("other.npz", x=x[:, :3])
    rejects("quantize m.onnx --data other.npz --out q.onnx", "other.npz", "expects")
    x[3, 0, 0, 0] = np.inf
    np.savez("other.npz", x=x)
    rejects("quantize m.onnx --data other.npz --out q.onnx", "other.npz", "infinity")
    save_cnn(rng, change=lambda weights: weights["w2"].fill(np.nan))
    rejects("quantize m.onnx --out q.onnx", "'w2'", "NaN")
