"""burnish --device cuda as a user meets it: training, what is missing, what failed, and what ran on the CPU."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from devices import BUILD, SIMULATOR, assert_no_cpu_fallback, has_real_gpu, why_absent
from toolchain import preloading

import onnx

PROGRAM = BUILD / "bin" / "burnish"
RUN = "run model.onnx --data data.npz --out out.npz --device cuda"
TRAIN = "train model.onnx --data data.npz --out tuned.onnx --batch-size 4 --no-shuffle --log log"


def burnish(line, status=0, program=PROGRAM, **settings):
    result = subprocess.run([program, *line.split()], capture_output=True, text=True, env=os.environ | settings)
    assert result.returncode == status, result.stderr
    return result.stderr


def save_model(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    for node in model.graph.node:
        node.name = node.output[0]
    onnx.save(model, "model.onnx")


@pytest.fixture(autouse=True)
def small_cnn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(5)
    shapes = {"filters": (4, 3, 3, 3), "bias": (4,), "head": (36, 5), "offset": (5,)}
    save_model(
        """(float[N,3,6,6] image) => (float[N,5] logits) {
            c = Conv<pads=[1,1,1,1]>(image, filters, bias)
            r = Relu(c)
            p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
            f = Flatten(p)
            logits = Gemm(f, head, offset) }""",
        **{name: (0.3 * rng.standard_normal(shape)).astype(np.float32) for name, shape in shapes.items()},
    )
    np.savez("data.npz", x=rng.standard_normal((12, 3, 6, 6)).astype(np.float32), y=rng.integers(0, 5, 12))


def trained(options):
    burnish(f"{TRAIN} {options}")
    losses = [record["loss"] for record in map(json.loads, Path("log").read_text().splitlines()) if "loss" in record]
    return losses, [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load("tuned.onnx").graph.initializer]


@pytest.mark.parametrize("options", ["--lr 0.01", "--optimizer sgd --lr 0.05 --momentum 0.9 --clip 1 --accumulate 2"])
def test_training_follows_the_cpu_and_repeats_its_bits(gpu, options):
    losses, weights = trained(f"{options} --steps 6 --device {gpu}")
    expected_losses, expected_weights = trained(f"{options} --steps 6")
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-4)
    for ours, theirs in zip(weights, expected_weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert trained(f"{options} --steps 6 --device {gpu}")[0] == losses


def test_a_steady_step_is_one_graph_launch_and_kernels_are_compiled_once(simulated_gpu):
    def calls(steps):
        Path("calls").write_text("")
        burnish(f"{TRAIN} --steps {steps} --device cuda", BURNISH_SIMULATOR_LOG="calls")
        return Path("calls").read_text().split()

    calls(1)
    short, long = calls(6), calls(12)
    assert "compile" not in long
    growth = {call: long.count(call) - short.count(call) for call in ("graph", "kernel", "cudnn", "allocate")}
    assert growth == {"graph": 6, "kernel": 0, "cudnn": 0, "allocate": 0}


@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_training_in_a_lower_precision_stays_near_float32(gpu, precision):
    options = "--optimizer sgd --lr 0.02 --steps 6"
    np.testing.assert_allclose(
        trained(f"{options} --device {gpu} --precision {precision}")[0], trained(options)[0], rtol=3e-2
    )


def test_a_step_can_be_held_to_the_gpu(gpu):
    assert "cudnn" in "".join(assert_no_cpu_fallback(PROGRAM, *f"{TRAIN} --steps 1 --device {gpu}".split()))
    save_model("(float[N,3,6,6] x) => (int64[4,M] y) { y = NonZero(x) }")
    with pytest.raises(AssertionError, match="ran on the CPU.*ListNonzero"):
        assert_no_cpu_fallback(PROGRAM, *RUN.split())
    assert_no_cpu_fallback(PROGRAM, *RUN.split(), allowed=["ListNonzero"])


def test_nvrtc_works_where_the_toolkit_is_off_the_loaders_path(simulated_gpu, tmp_path, monkeypatch):
    """The simulator is only the driver here, and the loader's cache is ignored."""
    save_model("(float[N,3,6,6] x) => (float[N,3,6,6] y) { y = Tanh(x) }")
    (tmp_path / "libcuda.so.1").symlink_to(SIMULATOR)
    monkeypatch.delenv("BURNISH_CUDA_DRIVER")
    settings = {"LD_LIBRARY_PATH": str(tmp_path), "BURNISH_SIMULATOR_DRY": "1", "BURNISH_CACHE_DIR": "cache"}
    burnish(f"--inhibit-cache {PROGRAM} {RUN}", program="/lib64/ld-linux-x86-64.so.2", **settings)
    assert b"\x7fELF" in next(Path("cache/cuda-v1").iterdir()).read_bytes()[:20]


def test_a_missing_module_is_named(tmp_path):
    for folder, pattern in [("bin", "burnish"), ("lib", "libburnish.so*")]:
        (tmp_path / folder).mkdir()
        for file in (BUILD / folder).glob(pattern):
            shutil.copy(file, tmp_path / folder)
    # Preloaded, since the program's own search path leads back to the build.
    library = next((tmp_path / "lib").iterdir())
    assert "this build has no CUDA module" in burnish(RUN, 2, tmp_path / "bin/burnish", **preloading(library))


def test_a_missing_driver_is_named():
    if has_real_gpu() or why_absent("simulated"):
        pytest.skip("it needs the CUDA module and no GPU")
    assert re.search("the NVIDIA driver is missing|the CUDA driver finds no device", burnish(RUN, 2))
    assert "the NVIDIA driver is missing" in burnish(RUN, 2, BURNISH_CUDA_DRIVER="libabsent.so")
    assert not Path("out.npz").exists()


def test_a_missing_device_is_named(simulated_gpu):
    assert "the CUDA driver finds no device" in burnish(RUN, 2, BURNISH_SIMULATOR_FAIL="device")
    assert "the NVIDIA driver is for CUDA 11" in burnish(RUN, 2, BURNISH_SIMULATOR_FAIL="version")
    assert "there is no device cuda:2; the last is cuda:1" in burnish(f"{RUN}:2", 2)


@pytest.mark.parametrize("name", ["cuda:", "cuda:-1", "cuda:x", "cuda:0x", "cuda:99999999999", "gpu"])
def test_a_malformed_device_is_rejected(name):
    assert f"'{name}' is not a device" in burnish(RUN.replace("cuda", name), 2)


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        ("compile", "nvrtcCompileProgram gave NVRTC_ERROR_COMPILATION"),
        ("load", "cuModuleLoadData gave CUDA_ERROR_INVALID_VALUE"),
        ("launch", "cuLaunchKernel gave CUDA_ERROR_INVALID_VALUE"),
        ("run", "cuStreamSynchronize gave CUDA_ERROR_ILLEGAL_ADDRESS"),
    ],
)
def test_a_failure_names_the_kernel_and_keeps_its_source(simulated_gpu, stage, cause):
    save_model("(float[N,3,6,6] x) => (float[N,3,6,6] y) { y = Tanh(x) }")
    settings = {"BURNISH_SIMULATOR_FAIL": stage, "BURNISH_CACHE_DIR": "cache", "BURNISH_SIMULATOR_SOURCES": "sources"}
    trace, _, error = burnish(RUN, 1, BURNISH_VERBOSE=str(int(stage == "run")), **settings).partition("burnish: error:")
    assert cause in error and "node 'y'" in error and "float32[12,3,6,6]" in error
    kernel, source = re.search(r"the kernel (\w+) .* Its source is in (\S+)", error).groups()
    assert f" {kernel}(" in Path(source).read_text() and "tanh(" in Path(source).read_text()
    assert stage != "run" or "burnish_verbose,start,cuda,Map,map,node 'y'" in trace
    assert not Path("out.npz").exists()


def test_a_failure_that_shows_later_says_how_to_find_it(simulated_gpu):
    assert "BURNISH_VERBOSE=1" in burnish(RUN, 1, BURNISH_SIMULATOR_FAIL="run")


def test_a_graph_that_cannot_be_recorded_has_a_way_out(simulated_gpu):
    line = f"{TRAIN} --steps 4 --device cuda"
    assert "BURNISH_CUDA_NO_GRAPHS=1" in burnish(line, 1, BURNISH_SIMULATOR_FAIL="graph")
    burnish(line, BURNISH_SIMULATOR_FAIL="graph", BURNISH_CUDA_NO_GRAPHS="1")


def test_a_cache_that_is_damaged_or_cannot_be_written_does_no_harm(gpu):
    burnish(RUN, BURNISH_CACHE_DIR="cache")
    expected = np.load("out.npz")["logits"]
    for file in Path("cache/cuda-v1").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    for folder in ("cache", "model.onnx/cache"):
        burnish(RUN, BURNISH_CACHE_DIR=folder)
        np.testing.assert_array_equal(np.load("out.npz")["logits"], expected)


def test_the_run_says_what_ran_on_the_cpu(gpu):
    assert "CPU" not in burnish(RUN)
    save_model("(float[N,3,6,6] x) => (int64[4,M] y) { y = NonZero(x) }")
    assert re.search("ListNonzero .* ran on the CPU", burnish(RUN))
