"""Options from a file."""

from pathlib import Path

import pytest
from cli_support import burnish, logged_losses, rejects

CONFIG = """\ufeff# A run.
model = "mlp.onnx"
data = "data.npz"   # with a comment

[eval]
json = true

[train]
out = "tuned #1.onnx"
log = 'log.jsonl'
batch_size = 10
lr = 1e-2
epochs = 2
no-shuffle = true
freeze = [
  "w1",  # the first layer
  "b1",
]
"""
SAME = "train mlp.onnx --data data.npz --out tuned.onnx --log log.jsonl --batch-size 10"


def losses(line):
    burnish(line)
    return logged_losses()


def test_a_file_gives_the_same_run_as_the_command_line(mlp):
    Path("run.toml").write_text(CONFIG, newline="\r\n")
    assert losses("train --config run.toml") == losses(
        f"{SAME} --lr 0.01 --epochs 2 --no-shuffle --freeze w1 --freeze b1"
    )
    assert Path("tuned #1.onnx").exists()
    assert burnish("eval --config run.toml").stdout == burnish("eval mlp.onnx --data data.npz --json").stdout


def test_the_command_line_wins(mlp):
    Path("run.toml").write_text(CONFIG.replace("no-shuffle = true", "no-shuffle = false"))
    given = "--lr 0.1 --steps 3 --freeze w2"
    assert losses(f"train --config run.toml {given}") == losses(f"{SAME} {given}")


@pytest.mark.parametrize(
    "line, phrase",
    [
        ("learning-rate = 0.1", "'learning-rate' is not an option here; did you mean --lr?"),
        ("lr = 'fast'", "--lr cannot be 'fast'"),
        ("lr = [1, 2]", "'lr' cannot be"),
        ("batch-size = 0", "--batch-size cannot be '0'"),
        ("schedule = 'cosin'", "did you mean cosine?"),
        ("no-shuffle = 'perhaps'", "'no-shuffle' cannot be"),
        ("epochs = 3", "redefine"),
        ("optimizer = sgd", 'loss = "mse"'),
        ("steps = 3", "cannot go with epochs"),
        ("lr: 0.1", "not TOML"),
        ("lr =", "not TOML"),
        ('log = "a', "not TOML"),
        ('freeze = ["w1",', "not TOML"),
        ('config = "run.toml"', "not an option"),
    ],
)
def test_a_bad_line_is_named(mlp, line, phrase):
    Path("run.toml").write_text(f"epochs = 2\n\n{line}\n")
    rejects("train mlp.onnx --data data.npz --out tuned.onnx --config run.toml", "run.toml: line 3", phrase)


def test_a_missing_file_or_an_unknown_section_is_named(mlp):
    line = "eval mlp.onnx --data data.npz --config run.toml"
    rejects(line, "run.toml", "cannot open")
    Path("run.toml").write_text("[evaluate]\njson = true\n")
    rejects(line, "line 2", "[evaluate]")
