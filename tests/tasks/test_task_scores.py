"""Each task's metrics and answers, against scikit-learn's and SciPy's figures for ONNX Runtime's outputs."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, oracle, read_log, rejects, save_model
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import dummy, metrics
from task_support import WORDS, answers, ids_of, save_encoder, save_linear, save_table, score, sentences

seeds = pytest.mark.parametrize("seed", range(2))


def scores_in_any_order(rng, save, rows, options=""):
    """The score, which must be the same for any batch size and order of the rows."""
    found = []
    for batch, order in [(32, np.arange(rows)), (1, rng.permutation(rows)), (7, rng.permutation(rows))]:
        found.append(score(f"m.onnx --data {save(order)} --batch-size {batch} {options}"))
        assert found[-1]["metrics"] == pytest.approx(found[0]["metrics"], rel=1e-5)
        assert found[-1]["loss"] == pytest.approx(found[0]["loss"], rel=1e-5)
    save(np.arange(rows))
    return found[0]


def arrays(**columns):
    return lambda order: np.savez("d.npz", **{name: column[order] for name, column in columns.items()}) or "d.npz"


def table(**columns):
    return lambda order: (
        save_table("d.csv", **{name: np.array(cells)[order] for name, cells in columns.items()}) or "d.csv"
    )


@seeds
@pytest.mark.parametrize("ending", ["Identity", "Softmax", "LogSoftmax"])
def test_classify(seed, ending):
    rng = np.random.default_rng(seed)
    save_linear(rng, 5, ending)
    x, y = rng.standard_normal((60, 4), np.float32), rng.choice(5, 60, p=[0.5, 0.3, 0.1, 0.1, 0])
    found, out = scores_in_any_order(rng, arrays(x=x, y=y), 60), oracle("m.onnx", x=x)
    guesses, commonest = out.argmax(1), dummy.DummyClassifier().fit(x, y).predict(x)
    for figures, predicted in [(found["metrics"], guesses), (found["baseline"]["metrics"], commonest)]:
        expected = {
            "accuracy": metrics.accuracy_score(y, predicted),
            "macro_f1": metrics.f1_score(y, predicted, average="macro"),
        }
        assert figures == pytest.approx(expected)
    each = metrics.precision_recall_fscore_support(y, guesses, zero_division=0)
    assert_allclose([[one[key] for one in found["classes"]] for key in ("precision", "recall", "f1", "samples")], each)
    lines = answers("m.onnx --data d.npz")
    assert [line["class"] for line in lines] == list(guesses)
    shares = out if ending == "Softmax" else special.softmax(out, 1)
    assert_allclose([line["probability"] for line in lines], shares.max(1), rtol=1e-5)


@seeds
def test_multi_label(seed):
    rng = np.random.default_rng(seed)
    save_linear(rng, 3)
    x, y = rng.standard_normal((60, 4), np.float32), (rng.random((60, 3)) < 0.3).astype(int)
    columns = dict(zip("abcd", x.T, strict=True)) | dict(zip(["red", "tall", "old"], y.T, strict=True))
    found = scores_in_any_order(rng, table(**columns), 60, "--target red,tall,old")
    guesses = oracle("m.onnx", x=x) > 0
    expected = {f"{kind}_f1": metrics.f1_score(y, guesses, average=kind) for kind in ("micro", "macro")}
    assert (found["task"], found["metrics"], "accuracy" in found) == ("multi-label", pytest.approx(expected), False)
    burnish("train m.onnx --data d.csv --target red,tall,old --steps 0 --out t.onnx")
    names = np.array(["red", "tall", "old"])
    assert [line["classes"] for line in answers("t.onnx --data d.csv")] == [list(names[row]) for row in guesses]


@seeds
@pytest.mark.parametrize("outputs", [1, 3])
def test_regress(seed, outputs):
    rng = np.random.default_rng(seed)
    save_linear(rng, outputs)
    x, y = rng.standard_normal((60, 4), np.float32), rng.normal(np.arange(outputs), 2, (60, outputs))
    found, out = scores_in_any_order(rng, arrays(x=x, y=y), 60), oracle("m.onnx", x=x)
    expected = [
        metrics.mean_absolute_error(y, out),
        metrics.mean_squared_error(y, out) ** 0.5,
        metrics.r2_score(y, out),
    ]
    assert_allclose([found["metrics"][name] for name in ("mae", "rmse", "r2")], expected, rtol=1e-5)
    assert found["baseline"]["metrics"]["rmse"] == pytest.approx(y.var(0).mean() ** 0.5)
    burnish("predict m.onnx --data d.npz --out out.csv")
    header, *cells = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == (["value"] if outputs == 1 else ["value_0", "value_1", "value_2"])
    assert_allclose(np.array(cells, float), out, atol=1e-5)


@seeds
def test_embed(seed):
    rng = np.random.default_rng(seed)
    vectors = save_encoder(rng)
    first = sorted(set(sentences(rng, 40)))
    second = [f"{text} {other}" for text, other in zip(first, sentences(rng, len(first)), strict=True)]
    a, b = (np.array([vectors[ids_of(text)].mean(0) for text in texts]) for texts in (first, second))
    cosines = metrics.pairwise.cosine_similarity(a, b)
    ranks = (cosines >= cosines.diagonal()[:, None]).sum(1)
    found = scores_in_any_order(rng, table(query=first, answer=second), len(first))
    expected = {"recall_at_1": (ranks == 1).mean(), "recall_at_10": (ranks <= 10).mean(), "mrr": (1 / ranks).mean()}
    assert (found["task"], found["metrics"]) == ("embed", pytest.approx(expected))
    assert found["loss"] == pytest.approx(-special.log_softmax(20 * cosines, 1).diagonal().mean(), rel=1e-4)

    grades = rng.integers(0, 11, len(first)) / 2
    found = scores_in_any_order(rng, table(a=first, b=second, score=grades), len(first))
    assert found["metrics"]["spearman"] == pytest.approx(stats.spearmanr(cosines.diagonal(), grades).statistic)
    save_table("texts.csv", text=first)
    assert_allclose([line["embedding"] for line in answers("m.onnx --data texts.csv")], a, atol=1e-5)


@seeds
def test_language(seed):
    rng = np.random.default_rng(seed)
    bigrams = save_encoder(rng, width=len(WORDS), output="logits")
    texts = sentences(rng, 30)
    found = scores_in_any_order(rng, table(text=texts), 30)
    pairs = np.array([pair for text in texts for pair in zip(ids_of(text), ids_of(text)[1:], strict=False)])
    loss = -special.log_softmax(bigrams, 1)[pairs[:, 0], pairs[:, 1]].mean()
    assert (found["task"], found["metrics"]["perplexity"]) == ("language", pytest.approx(np.exp(loss), rel=1e-5))
    save_table("prompts.csv", prompt=texts[:3])
    for text, line in zip(texts, answers("m.onnx --data prompts.csv --max-tokens 3"), strict=False):
        ids = ids_of(text)
        for _ in range(3):
            ids.append(bigrams[ids[-1]].argmax())
        assert line["text"].split() == [WORDS[token] for token in ids[-3:]]


def test_the_log_and_the_report_have_the_metrics():
    rng = np.random.default_rng(0)
    save_linear(rng, 1)
    x = rng.standard_normal((64, 4), np.float32)
    np.savez("d.npz", x=x, y=x.sum(1))
    printed = burnish(
        "train m.onnx --data d.npz --validate d.npz --epochs 2 --log log.jsonl --report r.html --out t.onnx"
    )
    log = read_log()
    assert ["validation" in line for line in log] == [False, True, False, True]
    assert log[0]["validation_before"]["metrics"] == pytest.approx(score("m.onnx --data d.npz")["metrics"])
    assert log[-1]["validation"]["metrics"] == pytest.approx(score("t.onnx --data d.npz")["metrics"])
    for text in (printed.stdout, Path("r.html").read_text()):
        assert "rmse" in text and "the mean" in text


@pytest.mark.parametrize("task", ["regress", "multi-label", "embed", "language"])
def test_a_task_that_does_not_suit_names_one_that_does(task):
    rng = np.random.default_rng(0)
    save_linear(rng, 3)
    np.savez("d.npz", x=rng.standard_normal((9, 4)), y=np.arange(9) % 3)
    rejects(f"train m.onnx --data d.npz --task {task} --out t.onnx", "--task classify")
    burnish("train m.onnx --data d.npz --task classify --out t.onnx")


def test_a_model_of_strings_takes_and_gives_text():
    save_model(
        "m.onnx", "(string[N,1] city) => (string[N,1] twice) { twice = StringConcat(city, city) }", opsets='"": 20'
    )
    cities = ["Köln", "=1", "a,b"]
    Path("d.jsonl").write_text("".join(json.dumps({"city": city}) + "\n" for city in cities))
    burnish("run m.onnx --data d.jsonl --batch-size 2 --out out.npz")
    assert np.load("out.npz")["twice"].tolist() == [[2 * city] for city in cities]
    burnish("run m.onnx --data d.jsonl --out out.csv")
    assert Path("out.csv").read_text() == 'twice\nKölnKöln\n\'=1=1\n"a,ba,b"\n'
