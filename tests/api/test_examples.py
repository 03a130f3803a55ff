"""The programs in examples/."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from cli_support import oracle
from toolchain import BUILD, ROOT, compile_program, output_of

import onnx


def test_the_derivatives_example():
    printed = output_of(BUILD / "examples" / "derivatives")
    assert "at 2: 12\n" in printed
    fitted = re.search(r"slope and intercept: float32\[2\] \[(.*), (.*)\]", printed).groups()
    np.testing.assert_allclose([float(number) for number in fitted], [2, 1], rtol=1e-4)


@pytest.mark.parametrize("name", ["fine_tune.c", "fine_tune", "learn_online"])
def test_the_demo_model_is_valid_and_each_example_trains_it(tmp_path, name):
    program = BUILD / "examples" / name
    if name.endswith(".c"):
        program = compile_program(shutil.copy(ROOT / "examples" / "fine_tune.c", tmp_path / "fine_tune.c"))
    # A bright row of pixels that tells the label stands in for the real digits, which only `make demo` fetches.
    labels = np.arange(50) // 5
    pixels = 255 * (np.arange(784) // 56 == labels[:, None])
    np.savetxt(tmp_path / "digits.csv.gz", np.column_stack([pixels, labels]), "%d", ",")
    output_of(BUILD / "examples" / "prepare_demo", tmp_path / "digits.csv.gz", tmp_path)
    onnx.checker.check_model(tmp_path / "cnn.onnx", full_check=True)
    output_of(program, "cnn.onnx", "train.npz", "tuned.onnx", cwd=tmp_path)
    test = np.load(tmp_path / "test.npz")
    logits = oracle(tmp_path / "tuned.onnx", image=test["image"])
    assert list(logits.argmax(1)) == list(test["label"]) == list(range(10))

    failed = subprocess.run([program, "cnn.onnx", "missing.npz", "x.onnx"], capture_output=True, cwd=tmp_path)
    assert failed.returncode != 0 and b"missing.npz" in failed.stderr
