"""Gives the kernels that the simulator collected to NVRTC or to hipRTC, neither of which needs a GPU.

Usage: gpu_compilers.py LIBHIPRTC SOURCES
"""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

START = '\nextern "C" __global__'
KERNELS_PER_PROGRAM = 100


class Compiler:
    """The two libraries have the same functions, under different prefixes."""

    def __init__(self, library, prefix, options):
        self._library, self._prefix, self._options = ctypes.CDLL(str(library)), prefix, options

    def _call(self, name, *arguments):
        return getattr(self._library, self._prefix + name)(*arguments)

    def complaint(self, source):
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        assert self._call("CreateProgram", ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None) == 0
        options = (ctypes.c_char_p * len(self._options))(*map(str.encode, self._options))
        status = self._call("CompileProgram", program, len(options), options)
        self._call("GetProgramLogSize", program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value + 1)
        self._call("GetProgramLog", program, log)
        self._call("DestroyProgram", ctypes.byref(program))
        return f"{self._options[0]}: {log.value.decode()}" if status != 0 else None


def nvrtc(architecture):
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64", "libnvrtc.so")
    options = [f"--gpu-architecture=sm_{architecture}", "--std=c++17", "--fmad=false", "--disable-warnings"]
    return Compiler(toolkit if toolkit.exists() else "libnvrtc.so", "nvrtc", options)


def hiprtc(library):
    return Compiler(library, "hiprtc", ["--offload-arch=gfx90a", "-std=c++17", "-ffp-contract=off", "-w"])


def complaints_about(sources, compilers):
    """How many different kernels there are, and what the compilers say of those that they refuse."""
    units = [unit.split(START) for unit in sources.split("\0")[:-1]]
    (prelude,) = {unit[0] for unit in units}
    kernels = sorted({kernel for unit in units for kernel in unit[1:]})
    programs = [
        START.join([prelude, *kernels[first : first + KERNELS_PER_PROGRAM]])
        for first in range(0, len(kernels), KERNELS_PER_PROGRAM)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = [pool.submit(compiler.complaint, program) for compiler in compilers for program in programs]
    return len(kernels), [result.result() for result in results if result.result()]


def main(library, sources):
    compiler = hiprtc(library)
    assert "__nvvm_bar0" in compiler.complaint(START + " void kernel() { __nvvm_bar0(); }"), "it is no HIP compiler"
    count, complaints = complaints_about(Path(sources).read_text(), [compiler])
    if complaints:
        sys.exit("\n".join(complaints))
    print(f"{count} kernels compile for gfx90a")


if __name__ == "__main__":
    main(*sys.argv[1:])
