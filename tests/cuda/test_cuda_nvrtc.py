"""The real NVRTC, which needs no GPU, on all that the simulator has compiled. conftest.py runs this last."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

START = '\nextern "C" __global__'
KERNELS_PER_PROGRAM = 100


def load_nvrtc():
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64", "libnvrtc.so")
    return ctypes.CDLL(str(toolkit) if toolkit.exists() else "libnvrtc.so")


def complaints(source, architecture):
    nvrtc, program, size = load_nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None) == 0
    options = [f"--gpu-architecture=sm_{architecture}".encode(), b"--std=c++17", b"--disable-warnings"]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return f"sm_{architecture}: {log.value.decode()}" if status != 0 else None


def test_a_kernel_that_only_the_host_would_take_is_refused(simulated_gpu):
    assert "__builtin_cpu_init" in complaints(START + " void kernel() { __builtin_cpu_init(); }", 80)


@pytest.mark.assay(last=True)
def test_every_kernel_so_far_compiles_for_sm_80_and_sm_90(simulated_gpu, gpu_folder, record_property):
    sources = "".join(path.read_text() for path in gpu_folder.parent.glob("gpu*/sources"))
    if not sources:
        pytest.skip("none of the tests that were chosen ran on the simulator")
    units = [unit.split(START) for unit in sources.split("\0")[:-1]]
    (prelude,) = {unit[0] for unit in units}
    kernels = sorted({kernel for unit in units for kernel in unit[1:]})
    record_property("kernels", len(kernels))
    programs = [
        START.join([prelude, *kernels[first : first + KERNELS_PER_PROGRAM]])
        for first in range(0, len(kernels), KERNELS_PER_PROGRAM)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(complaints, programs * 2, [80] * len(programs) + [90] * len(programs))
    assert programs and not [result for result in results if result]
