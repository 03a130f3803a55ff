"""The data that `bench` and `check` make up for a model that comes with none."""

import json

import numpy as np
import pytest
from cli_support import burnish, save_model

W = np.random.default_rng(0).standard_normal((4, 4)).astype(np.float32)


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (
            "(float[N,4] x) => (int64[N] label, float[N,4] p) "
            "{ p = MatMul(x, w) label = ArgMax<axis=1, keepdims=0>(p) }",
            "",
        ),
        ("(int64[N,T] input_ids) => (float[N,T,4] p) { p = Gather(w, input_ids) }", "--loss next-token"),
    ],
)
def test_the_target_suits_the_prediction_and_the_loss(graph, options):
    save_model("model.onnx", graph, {"w": W})
    assert json.loads(burnish(f"bench model.onnx --train --steps 2 --json {options}").stdout)["steps"] == 2


def test_axes_of_one_name_get_one_length():
    graph = "(float[N,4] x, float[1,N,4] state) => (float[1,N,4] y) { h = MatMul(x, w) y = Add(h, state) }"
    save_model("model.onnx", graph, {"w": W})
    assert "every kernel agrees" in burnish("check model.onnx").stdout
