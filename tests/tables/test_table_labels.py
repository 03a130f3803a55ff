"""Several labels with their thresholds, and what an answer says beside its class."""

import csv

import numpy as np
import pandas as pd
import pytest
from cli_support import burnish, oracle, save_model
from scipy.special import expit, softmax
from sklearn.metrics import f1_score
from table_support import recipe_of, save_mlp
from task_support import answers, save_encoder, save_table, score, sentences

NAMES = np.array(["art", "law", "sport"])


def save_tagged(path, form, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((400, 3)).astype(np.float32)
    flags = x + 0.3 * rng.standard_normal(x.shape) > 0.3
    frame = pd.DataFrame(x, columns=list("abc"))
    if form == "columns":
        frame[NAMES] = flags.astype(int)
    else:
        frame["labels"] = [list(NAMES[row]) if form == "lists" else "; ".join(NAMES[row]) for row in flags]
    frame.to_parquet(path)
    return x, flags


@pytest.mark.parametrize("form", ["columns", "lists", "joined"])
def test_each_label_gets_a_threshold_from_the_validation_data(form):
    save_tagged("t.parquet", form, 0)
    x, flags = save_tagged("v.parquet", form, 1)
    weights = {"w": np.eye(3, dtype=np.float32), "b": np.float32([-2, 1.5, -0.3])}
    save_model("m.onnx", "(float[N,3] x) => (float[N,3] out) { out = Gemm(x, w, b) }", weights)
    target = "--target art,law,sport" if form == "columns" else ""
    printed = burnish(f"train m.onnx --data t.parquet --validate v.parquet {target} --out o.onnx").stdout
    thresholds = np.float32(recipe_of("o.onnx")["settings"]["thresholds"].split(","))
    assert thresholds[0] < 0.25 < 0.75 < thresholds[1]
    probabilities = expit(oracle("o.onnx", x=x))
    expected = f1_score(flags, probabilities > thresholds, average="micro")
    assert expected > f1_score(flags, probabilities > 0.5, average="micro") + 0.1
    assert score("o.onnx --data v.parquet")["metrics"]["micro_f1"] == pytest.approx(expected)
    assert f"{expected:.4f}" in printed.partition("validation as saved")[2]
    said = [answer["classes"] for answer in answers("o.onnx --data v.parquet")]
    assert said == [list(NAMES[row]) for row in probabilities > thresholds]


def test_classes_with_commas_in_their_names_stay_whole():
    save_table("t.csv", a=range(12), b=range(12), label=["Paris, Texas", "Paris", "Oslo"] * 4)
    save_mlp(2, 5)
    burnish("train m.onnx --data t.csv --classes auto --out o.onnx")
    assert recipe_of("o.onnx")["task"] == "classify"


def test_an_answer_has_the_likeliest_classes_beside_the_rows_own_cells():
    rng = np.random.default_rng(0)
    save_encoder(rng)
    texts, names = sentences(rng, 20), np.array(list("abcde"))
    save_table("t.csv", id=[f"{number:03}" for number in range(20)], text=texts, label=np.tile(names, 4))
    burnish("train m.onnx --data t.csv --classes auto --out o.onnx")
    burnish("run o.onnx --data t.csv --out out.npz")
    probabilities = softmax(np.load("out.npz")["logits"], axis=1)
    for row, answer in enumerate(answers("o.onnx --data t.csv")):
        assert (answer["id"], answer["text"]) == (f"{row:03}", texts[row])
        assert answer["top"][0] == {"class": answer["class"], "probability": answer["probability"]}
        assert [one["class"] for one in answer["top"]] == list(names[np.argsort(-probabilities[row])[:3]])
        assert [one["probability"] for one in answer["top"]] == pytest.approx(
            np.sort(probabilities[row])[:-4:-1], abs=1e-5
        )
    assert "top" not in answers("o.onnx --data t.csv --top 1")[0]
    burnish("predict o.onnx --data t.csv --top 2 --out a.csv")
    with open("a.csv") as file:
        assert next(csv.reader(file)) == ["id", "text", "class", "probability", "class_2", "probability_2"]
