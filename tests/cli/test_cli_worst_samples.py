"""The worst samples in the pages of `eval --report` and `train --report`."""

import re
from pathlib import Path

import numpy as np
from cli_support import burnish, oracle, rejects, save_model, worst_samples
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.special import log_softmax
from task_support import WORDS, save_linear, save_table, save_tokenizer


def save_brightness_classifier():
    graph = """(float[N,3,8,8] x) => (float[N,2] logits) {
        mean = GlobalAveragePool(x) row = Flatten(mean) logits = Gemm(row, w, b) }"""
    save_model("m.onnx", graph, {"w": np.float32([[-2, 2]] * 3), "b": np.float32([3, -3])})


def test_they_are_those_with_the_highest_loss():
    rng = np.random.default_rng(0)
    save_linear(rng, 3)
    x, y = rng.standard_normal((100, 4), np.float32), rng.integers(0, 3, 100)
    np.savez("data.npz", x=x, y=y)
    plain = burnish("eval m.onnx --data data.npz --json").stdout
    assert burnish("eval m.onnx --data data.npz --json --report report.html").stdout == plain
    logs = log_softmax(oracle("m.onnx", x=x), 1)
    losses = -logs[np.arange(100), y]
    rows = np.argsort(-losses)[:12]
    shown = worst_samples()
    assert [int(one["title"].split()[1]) for one in shown] == list(rows)
    assert_allclose([float(one["loss"]) for one in shown], losses[rows], rtol=1e-3)
    assert [int(one["y"]) for one in shown] == list(y[rows])
    assert [int(one["predicted class"]) for one in shown] == list(logs.argmax(1)[rows])


def test_a_picture_in_the_wrong_folder_comes_first(tmp_path):
    rng = np.random.default_rng(0)
    save_brightness_classifier()
    for name, levels in {"dark": (0, 60), "light": (200, 256)}.items():
        Path("photos", name).mkdir(parents=True)
        for i in range(10):
            Image.fromarray(rng.integers(*levels, (8, 8, 3), np.uint8)).save(f"photos/{name}/{name}{i}.png")
    Path("photos/light/light3.png").rename("photos/dark/<b>3.png")
    data = f"--data {tmp_path}/photos"
    for command in (f"eval m.onnx {data}", f"train m.onnx {data} --validate photos --out tuned.onnx"):
        burnish(f"{command} --report report.html")
        first = worst_samples()[0]
        assert (first["title"], first["label"], first["predicted class"]) == ("dark/<b>3.png", "dark", "light")
        assert_array_equal(first["input"], Image.open("photos/dark/<b>3.png"))
        assert not re.search(rf'<b>3|src="(?!data:)|{tmp_path}', Path("report.html").read_text())


def test_an_array_of_pictures_is_shown_as_pictures():
    save_brightness_classifier()
    x = np.random.default_rng(0).integers(0, 256, (1, 3, 8, 8))
    x[0, 0, 0, :2] = 0, 255
    np.savez("data.npz", x=np.float32(x / 255), y=[1])
    burnish("eval m.onnx --data data.npz --report report.html")
    assert_array_equal(worst_samples()[0]["x"], x[0].transpose(1, 2, 0))


def test_a_text_is_shown_with_its_line_and_stays_text():
    graph = """(int64[N,L] input_ids) => (float[N,2] logits) {
        rows = Gather(table, input_ids) axis = Constant<value_ints=[1]>()
        logits = ReduceSum<keepdims=0>(rows, axis) }"""
    table = np.zeros((len(WORDS), 2), np.float32)
    table[2:4] = 3 * np.eye(2)
    save_model("m.onnx", graph, {"table": table})
    save_tokenizer()
    save_table("data.csv", text=["w0 w5", "w1 w1 <script>", "w1 w6"], label=["no", "no", "yes"])
    burnish("eval m.onnx --data data.csv --report report.html")
    first = worst_samples()[0]
    assert (first["title"], first["text"], first["label"]) == ("line 3", "w1 w1 <script>", "no")
    assert first["predicted class"] == "yes" and "<script" not in Path("report.html").read_text()


def test_bad_paths_are_refused():
    save_linear(np.random.default_rng(0), 3, "Softmax")
    np.savez("data.npz", x=np.ones((2, 4), np.float32), y=[0, 1])
    rejects("eval m.onnx --data data.npz --report missing/report.html", "missing/report.html")
    rejects("eval m.onnx --data data.npz --report m.onnx", "would overwrite")
    rejects("predict m.onnx --data data.npz --out drawn/", "drawn/", "classify has none", ".jsonl")
