"""Model.quantize."""

import burnish
import numpy as np
from cli_support import oracle, save_model
from numpy.testing import assert_allclose


def test_a_quantised_copy_comes_with_its_figures(tmp_path):
    rng = np.random.default_rng(0)
    weights = {"w1": rng.standard_normal((64, 64), np.float32) / 8, "w2": rng.standard_normal((64, 3), np.float32) / 8}
    graph = "(float[N,64] x) => (float[N,3] logits) { a = MatMul(x, w1) b = Tanh(a) logits = MatMul(b, w2) }"
    save_model(tmp_path / "m.onnx", graph, weights)
    model, x = burnish.load(tmp_path / "m.onnx"), rng.standard_normal((50, 64), np.float32)
    data = {"x": x, "y": oracle(tmp_path / "m.onnx", x=x).argmax(1)}
    small = model.quantize(data, bits=4, out=tmp_path / "q.onnx")
    assert small.before.score.metrics == model.evaluate(data).metrics
    assert small.after.score.metrics == small.model.evaluate(data).metrics
    assert small.after.weight_bytes < small.before.weight_bytes / 4
    assert_allclose(small.model.run({"x": x})["logits"], oracle(tmp_path / "q.onnx", x=x), atol=0.02)
    assert model.quantize().after.score is None and set(model.weights()) == set(weights)
