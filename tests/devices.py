"""Which devices this machine has, and how a process is pointed at each."""

import ctypes
import functools
import os
import subprocess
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
        "BURNISH_SIMULATOR_SOURCES": os.environ.get("BURNISH_SIMULATOR_SOURCES", str(folder / "sources")),
    }


def assert_no_cpu_fallback(*command, allowed=(), computes=True):
    """Runs a command that uses the device cuda, under the fixture `gpu`. It must succeed with every node on the GPU,
    but for the kinds in `allowed`, and with no call declined by a library. Gives the implementations that ran.

    `computes=False` makes the simulator skip the arithmetic, for a large model whose plan depends on no value.
    """
    settings = {"BURNISH_VERBOSE": "1"} | ({} if computes else {"BURNISH_SIMULATOR_DRY": "1"})
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
    lines = result.stderr.splitlines()
    assert result.returncode == 0, "\n".join(lines[-10:])
    launches = {tuple(line.split(",")[3:6]) for line in lines if line.startswith("burnish_verbose,exec,cuda")}
    assert launches, "nothing ran on the device cuda"
    # A guard computes nothing: it shows a value to the host.
    on_cpu = [(kind, node) for kind, how, node in launches if how == "cpu" and kind not in ("Guard", *allowed)]
    assert not on_cpu, f"these ran on the CPU: {sorted(on_cpu)}"
    declined = [launch for launch in launches if "declined" in launch[1]]
    assert not declined, f"a library declined these: {sorted(declined)}"
    return {how for _, how, _ in launches}
