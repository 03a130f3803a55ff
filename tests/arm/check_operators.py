"""ONNX's own cases under the emulator, and what Arm is known to get wrong: casts and text."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import PROGRAM, burnish, save_model
from emulator import PROCESSORS, emulate, settings_for
from text_support import random_texts, save_echo_model, save_texts, trained
from tokenizers import normalizers, pre_tokenizers
from toolchain import ROOT

import onnx

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def cases_in(output, verdict):
    return set(re.findall(rf"^{verdict} +(\w+)/", output, re.MULTILINE))


@pytest.fixture(scope="module")
def on_x86():
    return subprocess.run([PROGRAM, "check", CASES], capture_output=True, text=True).stdout


def emulate_pytest(processor, *words):
    """With the package as a wheel holds it. Gives how many tests passed, and how many failed as expected."""
    paths = f"pythonpath={ROOT / 'build' / 'package' / 'wheel-aarch64'}"
    command = [Path(__file__).with_name("python"), "-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", paths, *words]
    settings = os.environ | settings_for(processor) | {"BURNISH_BUILD_DIR": "build/aarch64"}
    settings = {name: value for name, value in settings.items() if not name.startswith("PYTEST")}
    result = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    return sum(map(int, re.findall(r"(\d+) (?:passed|xfailed)", result.stdout)))


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_node_cases_that_pass_on_x86(program, on_x86, processor):
    assert len(cases_in(on_x86, "ok")) > 1700
    output = emulate(processor, program, "check", CASES, status=1)
    assert cases_in(on_x86, "ok") - cases_in(output, "ok") == set()


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_node_cases_that_only_python_can_feed(on_x86, processor):
    rest = cases_in(on_x86, "FAILED")
    tests = [f"tests/onnx/test_onnx_standard.py::test_case[cpu-node/{name}]" for name in sorted(rest)]
    assert emulate_pytest(processor, *tests) == len(rest)


def test_strings_and_quantised_operators_against_onnx_runtime():
    modules = [f"tests/onnx/test_onnx_{name}.py" for name in ("strings", "quantised", "integer_kernels")]
    assert emulate_pytest(PROCESSORS[0], *modules) > 0


def assert_same_outputs(program, line):
    burnish(f"{line} --out here.npz")
    emulate(PROCESSORS[0], program, *f"{line} --out there.npz".split())
    there = np.load("there.npz")
    for name, array in np.load("here.npz").items():
        np.testing.assert_array_equal(there[name], array, name)


@pytest.mark.parametrize("source", ["float", "double"])
def test_floats_out_of_range_become_the_integers_that_they_do_on_x86(program, source):
    kinds = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    casts = " ".join(f"as_{kind} = Cast<to={getattr(onnx.TensorProto, kind.upper())}>(x)" for kind in kinds)
    outputs = ", ".join(f"{kind}[N,M] as_{kind}" for kind in kinds)
    save_model("casts.onnx", f"({source}[N,M] x) => ({outputs}) {{ {casts} }}")
    sizes = np.array([0.5, 1.5, 200, 300, 7e4, 3e9, 5e9, 1e19, 2e19, 1e30, np.inf, np.nan])
    np.savez("x.npz", x=np.stack([sizes, -sizes]).astype({"float": np.float32, "double": np.float64}[source]))
    assert_same_outputs(program, "run casts.onnx --data x.npz")


@pytest.mark.parametrize(
    ("kind", "normalizer", "pre_tokenizer"),
    [
        ("WordPiece", normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()),
        ("BPE", normalizers.NFKC(), pre_tokenizers.ByteLevel()),
    ],
    ids=["words", "bytes"],
)
def test_text_in_any_script_gives_the_tokens_that_it_does_on_x86(program, kind, normalizer, pre_tokenizer):
    tokenizer = trained(kind, normalizer, pre_tokenizer)
    tokenizer.save("tokenizer.json")
    save_echo_model()
    save_texts("texts.jsonl", text=[f"a {text}" for text in random_texts(1, 200)])
    assert_same_outputs(program, "run echo.onnx --data texts.jsonl")
