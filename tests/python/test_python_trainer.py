"""Trainers, batches, scores and answers, beside PyTorch, ONNX Runtime and the command line."""

import itertools
import json
from pathlib import Path

import burnish
import numpy as np
import pytest
import torch
from cli_support import burnish as command
from cli_support import oracle, save_model
from numpy.testing import assert_allclose, assert_array_equal

RNG = np.random.default_rng(5)
WEIGHTS = {"v": RNG.standard_normal((6, 8), np.float32) / 2, "w": RNG.standard_normal((8, 3), np.float32) / 2}
X = RNG.standard_normal((300, 6), np.float32)
Y = X[:, :3].argmax(1)
WORDS = np.array(["ant", "bee", "cat"])


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model("m.onnx", "(float[N,6] x) => (float[N,3] z) { a = MatMul(x, v) h = Tanh(a) z = MatMul(h, w) }", WEIGHTS)
    return burnish.load("m.onnx", threads=1)


def rows(first, count=1, labels=Y):
    return {"x": X[first : first + count], "y": labels[first : first + count]}


def test_300_steps_of_one_sample_follow_pytorchs_adam_across_a_save_and_a_load(model):
    v, w = (torch.tensor(weight, requires_grad=True) for weight in WEIGHTS.values())
    adam, expected = torch.optim.Adam([v, w], lr=0.01), []
    for x, y in zip(torch.tensor(X), torch.tensor(Y), strict=True):
        adam.zero_grad()
        expected.append(torch.nn.functional.cross_entropy(torch.tanh(x @ v) @ w, y))
        expected[-1].backward()
        adam.step()

    first = model.trainer(optimizer="adam", lr=0.01)
    losses = [first.step(rows(row)) for row in range(130)]
    first.save_state("state.safetensors")
    second = burnish.load("m.onnx").trainer(optimizer="adam", lr=0.01)
    second.load_state("state.safetensors")
    assert_array_equal(second.snapshot().weights()["w"], first.snapshot().weights()["w"])
    losses += [second.step(rows(row)) for row in range(130, 300)]
    assert_allclose(losses, [loss.item() for loss in expected], rtol=1e-3, atol=1e-6)
    second.snapshot().save("tuned.onnx")
    assert_allclose(oracle("tuned.onnx", x=X), (torch.tanh(torch.tensor(X) @ v) @ w).detach(), atol=1e-4)
    assert second.steps == 300
    assert_array_equal(model.weights()["w"], WEIGHTS["w"])


@pytest.mark.parametrize("options", [{}, {"lora": 2}, {"classes": 3}, {"ema": 0.9}, {"train_only": "w"}], ids=str)
def test_a_state_goes_on_bit_for_bit_and_a_snapshot_stays(model, options):
    whole = model.trainer(**options)
    for row in range(0, 100, 20):
        whole.step(rows(row, 20, WORDS[Y]))
    whole.save_state("state.safetensors")
    snapshot = whole.snapshot()
    before = snapshot.run({"x": X})["z"]
    resumed = model.trainer(**options)
    resumed.load_state("state.safetensors")
    assert resumed.snapshot().predict(X[:1])[0]["class"] == snapshot.predict(X[:1])[0]["class"]
    for row in range(100, 110):
        assert resumed.step(rows(row, 1, WORDS[Y])) == whole.step(rows(row, 1, WORDS[Y]))
    assert_array_equal(snapshot.run({"x": X})["z"], before)
    snapshot.save("tuned.onnx")
    assert_allclose(oracle("tuned.onnx", x=X), before, atol=1e-5)
    assert (snapshot.classes, snapshot.task) == (list(WORDS), "classify")


def test_a_step_that_fails_changes_nothing(model):
    trainer, twin = model.trainer(lr=0.01), model.trainer(lr=0.01)
    for row in range(3):
        for bad in [{"x": X[:1] * np.nan}, {"x": X[:1, :5]}, {"y": np.array([7])}, {"x": X[:1] * np.inf}]:
            with pytest.raises(burnish.Error):
                trainer.step(rows(row) | bad)
        assert trainer.step(rows(row)) == twin.step(rows(row))
    assert trainer.steps == 3


def test_a_trainer_refuses_what_is_not_its_own(model):
    with pytest.raises(burnish.InputError, match="no option 'epochs'"):
        model.trainer(epochs=2)
    trainer = model.trainer(lora=1)
    trainer.step(rows(0))
    trainer.save_state("state.safetensors")
    with pytest.raises(burnish.InputError, match=r"state\.safetensors: it is the state of another model"):
        model.trainer(lora=2).load_state("state.safetensors")


def test_batches_train_as_the_arrays_do(model):
    batches = [rows(row, 50) for row in range(0, 300, 50)]
    expected = burnish.load("m.onnx").train(rows(0, 300), batch_size=50, no_shuffle=True, epochs=2, lr=0.01)
    assert_allclose(burnish.load("m.onnx").train(batches, epochs=2, lr=0.01).losses, expected.losses, rtol=1e-5)
    endless = burnish.load("m.onnx").train(itertools.cycle(batches), steps=12, lr=0.01, validate=rows(0, 300))
    assert_allclose(endless.losses, expected.losses, rtol=1e-5)
    assert endless.after.accuracy > endless.before.accuracy
    with pytest.raises(burnish.InputError, match="only once"):
        model.train(iter(batches), epochs=2)
    with pytest.raises(burnish.InputError, match="ran out"):
        model.train(iter(batches), steps=7)


def test_an_exception_among_the_batches_keeps_what_was_learnt(model):
    def batches():
        yield from (rows(row, 50) for row in (0, 50))
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        model.train(batches(), lr=0.01, out="kept.onnx")
    twin = burnish.load("m.onnx", threads=1)
    twin.train([rows(0, 50), rows(50, 50)], lr=0.01)
    for kept in (model, burnish.load("kept.onnx")):
        assert_array_equal(kept.weights()["w"], twin.weights()["w"])


def test_scores_and_answers_are_the_commands(model):
    model.train(rows(0, 300, WORDS[Y]), lr=0.03, out="tuned.onnx")
    np.savez("data.npz", **rows(0, 300, WORDS[Y]))
    printed = json.loads(command("eval tuned.onnx --data data.npz --json").stdout)
    lines = [json.loads(line) for line in command("predict tuned.onnx --data data.npz").stdout.splitlines()]
    for data in ("data.npz", Path("data.npz"), rows(0, 300, list(WORDS[Y]))):
        score = model.evaluate(data)
        assert (score.task, score.metrics, score.baseline) == (
            "classify",
            printed["metrics"],
            printed["baseline"]["metrics"],
        )
        assert [vars(figures) for figures in score.classes] == [one | {"metrics": {}} for one in printed["classes"]]
        assert model.predict(data) == lines
    assert model.predict(X) == lines


def test_weights_are_set_all_or_not_at_all(model):
    with pytest.raises(burnish.InputError, match=r"'w' is \[8,3\]"):
        model.set_weights({"v": np.zeros((6, 8)), "w": np.zeros((3, 8))})
    assert_array_equal(model.weights()["v"], WEIGHTS["v"])
    doubled = 2 * WEIGHTS["w"]
    model.set_weights({"w": doubled})
    doubled[:] = 0
    assert_allclose(model.run({"x": X})["z"], 2 * oracle("m.onnx", x=X), atol=1e-5)
