"""The shared library as a file, and the examples that link it."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime

import onnx

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def symbols(which):
    nm = re.search(r"^CMAKE_NM:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]
    listing = output_of(nm, "--dynamic", "--demangle", "--format=just-symbols", which, BUILD / "lib" / "libburnish.so")
    return [line.partition("@")[0] for line in listing.splitlines()]


def test_only_the_public_api_is_exported():
    declared = set(re.findall(r"\w+", " ".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))))
    exported = symbols("--defined-only")
    assert any(symbol.startswith("burnish::Model::load") for symbol in exported)
    for symbol in exported:
        name = re.match(r"(?:[a-z ]+ for )?burnish::(\w+)", symbol)
        assert name and name[1] in declared, symbol
        assert not re.search(r"burnish::(ir|runtime|train|data|api|importer|backend|compile)::", symbol), symbol


def test_the_library_neither_prints_results_nor_exits_nor_takes_signals():
    forbidden = {"exit", "_exit", "quick_exit", "signal", "sigaction", "stdout", "puts", "printf", "std::cout"}
    assert not forbidden & set(symbols("--undefined-only"))


def test_public_headers_include_only_each_other_and_the_standard_library():
    for path in (ROOT / "include").rglob("*.h"):
        for included in re.findall(r"#include (\S+)", path.read_text()):
            assert re.fullmatch(r'<\w+>|"burnish/\w+\.h"', included), path


def test_the_derivatives_example():
    printed = output_of(BUILD / "examples" / "derivatives")
    assert "at 2: 12\n" in printed
    fitted = re.search(r"slope and intercept: float32\[2\] \[(.*), (.*)\]", printed).groups()
    np.testing.assert_allclose([float(number) for number in fitted], [2, 1], rtol=1e-4)


def test_the_demo_model_is_valid_and_the_fine_tune_example_trains_it(tmp_path):
    # A bright row of pixels that tells the label stands in for the real digits, which only `make demo` fetches.
    labels = np.arange(50) // 5
    pixels = 255 * (np.arange(784) // 56 == labels[:, None])
    np.savetxt(tmp_path / "digits.csv.gz", np.column_stack([pixels, labels]), "%d", ",")
    output_of(BUILD / "examples" / "prepare_demo", tmp_path / "digits.csv.gz", tmp_path)
    onnx.checker.check_model(tmp_path / "cnn.onnx", full_check=True)
    output_of(BUILD / "examples" / "fine_tune", tmp_path / "cnn.onnx", tmp_path / "train.npz", tmp_path / "tuned.onnx")
    test = np.load(tmp_path / "test.npz")
    logits = onnxruntime.InferenceSession(tmp_path / "tuned.onnx").run(None, {"image": test["image"]})[0]
    assert list(logits.argmax(1)) == list(test["label"]) == list(range(10))
