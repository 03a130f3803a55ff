"""Model.train beside `burnish train`: the same options, to the same effect."""

import json
import logging
import re
from pathlib import Path

import burnish
import numpy as np
import pytest
from cli_support import burnish as command
from cli_support import read_log, save_model
from numpy.testing import assert_array_equal

rng = np.random.default_rng(0)
DATA = {"x": rng.standard_normal((12, 4)).astype(np.float32), "y": np.arange(12) % 3}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = {"w": DATA["x"][:4, :3].copy(), "b": np.float32([0.1, 0.2, 0.3])}
    save_model("model.onnx", "(float[N,4] x) => (float[N,3] out) { out = Gemm(x, w, b) }", weights)
    np.savez("data.npz", **DATA)
    return burnish.load("model.onnx", threads=1)


def test_every_option_of_the_command_is_one_of_train(model):
    flags = set(re.findall(r"^ +(?:-\w, +)?--([a-z-]+)", command("train --help").stdout, re.MULTILINE))
    assert {"lr", "report", "config", "threads"} <= flags
    unset = {flag.replace("-", "_"): None for flag in flags - {"help", "data"}}
    assert len(model.train(DATA, **unset).losses) == 1


def test_a_file_of_options_means_what_it_does_to_the_command(model):
    Path("run.toml").write_text(
        """
        data = "data.npz"
        optimizer = "sgd"  # a comment
        lr = 1e-1
        epochs = 9
        batch-size = 5
        no-shuffle = true
        class_weights = "1,2,0.5"
        [train]
        freeze = [
            'b',
        ]
        [eval]
        loss = "l1"
        """
    )
    command("train model.onnx --config run.toml --steps 4 --threads 1 --log theirs.jsonl --out theirs.onnx")
    model.train("data.npz", config="run.toml", steps=4, log="ours.jsonl", out="ours.onnx")
    assert Path("ours.onnx").read_bytes() == Path("theirs.onnx").read_bytes()
    ours, theirs = ([entry | {"seconds": 0} for entry in read_log(f"{who}.jsonl")] for who in ("ours", "theirs"))
    assert ours == theirs and len(ours) == 4


@pytest.mark.parametrize("text", ["rate = 1", "lr = 1\nlr = 2", "[trian]\nlr = 1"])
def test_a_fault_in_a_file_of_options_names_its_line(model, text):
    Path("run.toml").write_text(text)
    with pytest.raises(burnish.InputError, match=f"run.toml: line {len(text.splitlines())}"):
        model.train(DATA, config="run.toml")


def test_the_report_has_the_scores_and_the_threads_of_this_run_alone(model):
    result = model.train(DATA, validate=DATA, epochs=2, report="first.html", threads=2)
    model.train(DATA, report="second.html")
    first, second = Path("first.html").read_text(), Path("second.html").read_text()
    assert f"{result.after.accuracy:.2%}" in first
    assert "2 threads" in first and "1 thread" in second


def test_an_adapter_is_applied_first(model):
    model.train(DATA, lora=2, lr=0.1, steps=3, out="adapter.safetensors")
    again = burnish.load("model.onnx")
    again.train(DATA, adapter="adapter.safetensors", steps=0)
    assert_array_equal(again.weights()["w"], model.weights()["w"])


def test_a_precision_that_is_not_used_is_a_warning(model, caplog):
    burnish.load("model.onnx", precision="tf32")
    model.train(DATA, precision="tf32")
    warnings = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert len(warnings) == 2 and all("float32 is used" in warning for warning in warnings)


@pytest.mark.parametrize(
    "options",
    [
        {"log": "data.npz"},
        {"out": "./data.npz"},
        {"report": "model.onnx"},
        {"log": "kept.jsonl", "out": "kept.jsonl"},
        {"log": "kept.jsonl", "optimizer": "none"},
        {"log": "y.npy", "validate": "x.npy,y.npy"},
        {"log": "start.npz", "init_from": "start.npz"},
    ],
)
def test_a_run_that_is_refused_harms_no_file(model, options):
    Path("kept.jsonl").write_text(json.dumps({"step": 1}))
    np.savez("start.npz", **model.weights())
    for name, array in DATA.items():
        np.save(name, array)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(burnish.InputError):
        model.train("data.npz", **options)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_warm_start_from_a_callback_is_refused_and_not_lost(model):
    with pytest.raises(burnish.InputError, match="being trained"):
        model.train(DATA, on_step=lambda step: burnish.init_from_checkpoint(model, "model.onnx"))
