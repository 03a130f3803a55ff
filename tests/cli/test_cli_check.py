"""check, on a model and on a folder of ONNX's test cases."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import PROGRAM, burnish, rejects, save_model

import onnx

ONNX_CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def child_of(parent):
    return int(Path(f"/proc/{parent}/task/{parent}/children").read_text())


def kernel_counts(result):
    return [int(count) for count in re.search(r"agrees.*: (\d+) forward, (\d+) backward", result.stdout).groups()]


@pytest.mark.parametrize("options", ["", "--data images.npz --batch-size 3"])
def test_a_model_is_checked_forward_and_backward(cnn, options):
    result = burnish(f"check cnn.onnx {options}")
    forward, backward = kernel_counts(result)
    assert 0 < forward < backward
    assert "burnish_verbose" not in result.stderr


def test_a_model_with_nothing_to_train_still_has_its_gradient_checked():
    save_model("soft.onnx", "(float[3,5] x) => (float[3,5] out) { out = Softmax(x) }")
    result = burnish("check soft.onnx", env={**os.environ, "BURNISH_VERBOSE": "1"})
    assert min(kernel_counts(result)) > 0
    assert "SoftmaxBackward" in result.stderr


def test_a_crash_names_the_kernel_that_was_running():
    # The reference would take minutes over this convolution, so the signal arrives while it is being checked.
    save_model("slow.onnx", "(float[1,1,600,600] x, float[1,1,300,300] w) => (float[1,1,301,301] y) { y = Conv(x, w) }")
    verbose = {**os.environ, "BURNISH_VERBOSE": "1"}
    with subprocess.Popen([PROGRAM, "check", "slow.onnx"], stderr=subprocess.PIPE, text=True, env=verbose) as process:
        try:
            assert any(line.startswith("burnish_verbose,start,cpu,Conv") for line in process.stderr)
            os.kill(child_of(process.pid), signal.SIGSEGV)
            assert re.search(r"error: .*Segmentation fault.* in the kernel cpu,Conv.*\(Conv\)", process.stderr.read())
            assert process.wait() == 1
        finally:
            process.kill()


def test_onnx_cases_pass_and_a_wrong_one_is_named():
    if not ONNX_CASES.is_dir():
        pytest.skip("this onnx package ships no test data")
    for name in ["test_add", "test_argmax_default_axis_example", "test_basic_conv_with_padding", "test_equal"]:
        shutil.copytree(ONNX_CASES / name, f"cases/{name}")
    assert "4 of 4 cases passed" in burnish("check cases").stdout
    assert "1 of 1 case passed" in burnish("check cases/test_add").stdout

    path = "cases/test_add/test_data_set_0/output_0.pb"
    expected = np.array(onnx.numpy_helper.to_array(onnx.load_tensor(path)))
    expected.flat[7] += 0.01
    onnx.save_tensor(onnx.numpy_helper.from_array(expected), path)
    os.remove("cases/test_equal/test_data_set_0/input_1.pb")
    report = burnish("check cases", status=1).stdout
    assert re.search(r"FAILED  test_add/.*element 7 of the output 'sum'", report)
    assert re.search(r"FAILED  test_equal/.*input_1.pb", report)
    assert "2 of 4 cases passed" in report


def test_what_cannot_be_checked():
    os.mkdir("empty")
    rejects("check empty", "no test cases")
    rejects("check missing.onnx", "missing.onnx")
