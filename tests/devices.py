"""Which devices this machine has, and how a process is pointed at each."""

import ctypes
import functools
import os
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / os.environ.get("BURNISH_BUILD_DIR", "build/release")
SIMULATOR = BUILD / "lib" / "libsimulated_gpu.so"
DEVICES = ("cpu", "simulated", "real_gpu")


@functools.cache
def has_real_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def why_absent(kind):
    if kind == "cpu":
        return None
    if not (BUILD / "lib" / "libburnish_cuda.so").exists():
        return "this build has no CUDA module"
    if kind == "real_gpu":
        return None if has_real_gpu() else "this machine has no NVIDIA GPU"
    if has_real_gpu():
        return "this machine's GPU takes the simulator's place"
    return None if SIMULATOR.exists() else "the simulated GPU has not been built"


def settings_for(kind, folder):
    """On a GPU, a CPU fallback that docs/cuda.md does not list is an error."""
    if kind == "cpu":
        return {}
    if kind == "real_gpu":
        return {"BURNISH_CUDA_STRICT": "1", "BURNISH_CACHE_DIR": os.environ.get("BURNISH_CACHE_DIR", str(folder))}
    return {
        "BURNISH_CUDA_STRICT": "1",
        "BURNISH_CACHE_DIR": str(folder),
        "BURNISH_CUDA_DRIVER": str(SIMULATOR),
        "BURNISH_SIMULATOR_SOURCES": str(folder / "sources"),
    }
