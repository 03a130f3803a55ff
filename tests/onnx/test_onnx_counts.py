"""Models whose shapes follow from a count of what the data holds, on inputs that change from call to call."""

import burnish
import numpy as np
import pytest
from making import Case, floats

import onnx
from onnx import numpy_helper

WEIGHTS = {"w": floats(6, 5), "head": floats(5, 3)}
START = """
    cells = MatMul(x, w)
    limit = Constant<value = float {0.5}>()
    first = Constant<value = int64 {0}>()
    scores = Gather<axis = 1>(cells, first)
    passes = Greater(scores, limit)
    found = Compress<axis = 0>(cells, passes)
"""
TAILS = {
    "suppression": """
        sizes = Constant<value = int64[2] {1, 4}>()
        likely, corners = Split<axis = 1>(found, sizes)
        outer = Constant<value = int64[1] {0}>()
        boxes = Unsqueeze(corners, outer)
        row = Transpose(likely)
        rows = Unsqueeze(row, outer)
        most = Constant<value = int64 {300}>()
        kept = NonMaxSuppression(boxes, rows, most, limit)
        last = Constant<value = int64 {2}>()
        chosen = Gather<axis = 1>(kept, last)
        y = Gather(found, chosen)
    """,
    "masks": """
        across = Transpose(cells)
        masks = MatMul(found, across)
        y = Sigmoid(masks)
    """,
    "layers": "y = Gemm(found, head)",
    "sequence": """
        both = SequenceConstruct(cells, cells)
        longer = SequenceInsert(both, found)
        y = ConcatFromSequence<axis = 0>(longer)
    """,
}


def counting_model(tail):
    header = '<ir_version: 8, opset_import: ["": 17]> g (float[N, 6] x) => (float[?, ?] y, float[N] scores)'
    model = onnx.parser.parse_model(f"{header} {{ {START} {TAILS[tail]} }}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in WEIGHTS.items())
    return model


@pytest.mark.parametrize("tail", TAILS)
def test_every_count_gives_what_onnx_runtime_does(tail):
    model = counting_model(tail)
    ours = Case(model, {}).load()
    counts = set()
    for x in [floats(500, 6) * scale for scale in (1, 0.2, 0, 1)] + [floats(7, 6)]:
        expected = Case(model, {"x": x}).oracle()
        counts.add(len(expected[0]))
        for actual, wanted in zip(ours.run({"x": x}).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)
    assert len(counts) >= 4


@pytest.mark.parametrize("tail", ["suppression", "layers"])
def test_what_comes_before_the_count_runs_once_a_call(tail, monkeypatch, capfd):
    monkeypatch.setenv("BURNISH_VERBOSE", "1")
    ours = Case(counting_model(tail), {}).load()
    for scale in (1, 0.3, 0.1):
        ours.run({"x": floats(100, 6) * scale})
    products = [line for line in capfd.readouterr().err.splitlines() if ",exec," in line and "100x6 6x5" in line]
    assert len(products) == 3


def test_a_fault_in_the_tail_names_its_node_and_spoils_no_later_call():
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (int64[1] y) {
            places = NonZero(x)
            third = Constant<value = int64 {2}>()
            y = Gather<axis = 1>(places, third)
        }"""
    )
    ours = Case(model, {}).load()
    with pytest.raises(burnish.InputError, match="Gather"):
        ours.run({"x": np.array([1, 0, 0, 1], np.float32)})
    assert ours.run({"x": np.array([1, 0, 1, 1], np.float32)})["y"] == [3]
