"""A crash inside one of burnish's own kernels, reached from a Python test."""

import shutil
from pathlib import Path

import pytest

burnish = pytest.importorskip("burnish")
SUITE = """
import ctypes, signal, struct, time
import burnish, numpy as np, onnx.parser

def product(size):
    text = f"m (float[{size},{size}] x) => (float[{size},{size}] y) {{ y = MatMul(x, x) }}"
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 18]>' + text)
    loaded, x = burnish.load(model.SerializeToString(), threads=1), np.ones((size, size), np.float32)
    return lambda: loaded.run({"x": x})["y"]

def crash_after(seconds):
    "A timer on this thread's processor time, so that a busy machine does not move the moment."
    libc, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    event = struct.pack("Pii48x", 0, signal.SIGSEGV, 0)
    assert libc.timer_create(time.CLOCK_THREAD_CPUTIME_ID, event, ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, struct.pack("4l", 0, 0, int(seconds), int(seconds % 1 * 1e9)), None) == 0

def test_before(): assert product(4)()[0, 0] == 4

def test_crashes():
    run = product(2000)
    run()
    start = time.thread_time()
    run()
    crash_after((time.thread_time() - start) / 2)
    run()

def test_after(): assert product(8)()[0, 0] == 8
"""


def test_the_kernel_is_named_and_the_other_cases_report(assay):
    assay.write("test_product.py", SUITE)
    outcome = assay.pytest("test_product.py", PYTHONPATH=str(Path(burnish.__file__).parents[1]))
    assert list(outcome.statuses.values()) == ["passed", "crashed", "passed"]
    crash = outcome.all_cases[1]
    assert (crash["signal"], crash["kernel_state"]) == ("SIGSEGV", "running")
    assert "mat" in crash["kernel"].lower() and "2000x2000" in crash["kernel_detail"]
    assert "in test_crashes" in crash["python_stack"]
    if shutil.which("gdb"):
        assert "burnish" in crash["backtrace"]
