"""Data that is too large to hold: it takes no more memory, and reads as small data does."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import streaming
from cli_support import burnish, logged_losses, rejects

ROWS = 5000  # enough for every format to pass the size below which it is simply held


@pytest.mark.parametrize("name", streaming.FORMATS)
def test_memory_does_not_grow_with_the_data(name):
    small, large = (streaming.cost_of(name, rows) for rows in (ROWS, 5 * ROWS))
    assert large.peak_bytes - small.peak_bytes < (large.data_bytes - small.data_bytes) / 4


@pytest.fixture
def large(rng):
    """Features that text holds exactly, and labels. data.npz has them, for model.onnx."""
    streaming.save_model(Path(), "numbers")
    x, y = rng.integers(0, 8, (ROWS, streaming.FEATURES)).astype(np.float32) / 8, rng.integers(0, 10, ROWS)
    np.savez("data.npz", x=x, label=y)
    return x, y


def as_csv(x, y):
    header = ",".join(f"x{i}" for i in range(x.shape[1])) + ",label\n"
    return header + "".join(f"{str(row)[1:-1]},🙂{label}\n" for row, label in zip(x.tolist(), y, strict=True))


TRAIN = "train model.onnx --out tuned.onnx --log log.jsonl --batch-size 1500 --epochs 2 --validate 0.1"


def test_each_form_gives_the_same_shuffled_batches(large):
    x, y = large
    np.savez("half.npz", x=x.astype(np.float16), label=y)  # small enough to be held
    np.savez_compressed("packed.npz", x=x, label=y)
    np.savez("fortran.npz", x=np.asfortranarray(x.astype(">f8")), label=y.astype(">i2"))
    text = as_csv(x, y)
    Path("data.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
    Path("wide.csv").write_text(text, "utf-16")
    Path("data.jsonl").write_text(
        "".join(f'{{"x": {row}, "y": {label}}}\n' for row, label in zip(x.tolist(), y, strict=True))
    )
    burnish(f"{TRAIN} --data half.npz")
    expected = logged_losses()
    for path in ["data.npz", "packed.npz", "fortran.npz", "data.csv.gz", "wide.csv", "data.jsonl"]:
        burnish(f"{TRAIN} --data {path}")
        assert logged_losses() == expected, path


def test_a_bad_cell_at_the_end_is_found_before_training(large):
    Path("data.csv").write_text(as_csv(*large) + "0,0,ten," + "0," * 253 + "🙂1\n")
    rejects(f"{TRAIN} --data data.csv", f"line {ROWS + 2}", "column 3 ('x2')")


def test_spools_go_to_tmpdir_and_leave_nothing(large):
    np.savez_compressed("packed.npz", x=large[0], label=large[1])
    line, environment = "eval model.onnx --data packed.npz", {**os.environ, "TMPDIR": "scratch"}
    assert "TMPDIR" in burnish(line, status=1, env=environment).stderr
    Path("scratch").mkdir()
    burnish(line, env=environment)
    assert os.listdir("scratch") == []


def test_short_lines_after_a_long_one_cannot_fill_the_disk(mlp):
    Path("data.jsonl").write_text(f'{{"x": {[0] * 100_000}}}\n' + "{}\n" * 100_000)
    rejects("run mlp.onnx --data data.jsonl --out out.npz", "data.jsonl", "far less than the first")
