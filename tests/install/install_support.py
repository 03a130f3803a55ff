"""Uses an install as a new user would: from another folder, with the system's tools and none of our settings."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import oracle
from toolchain import ROOT

VERSION = re.search(r"project\(burnish VERSION ([\d.]+)", (ROOT / "CMakeLists.txt").read_text())[1]
SYSTEM_PATH = "/usr/bin:/bin"
ENVIRONMENTS = (ROOT / ".env").resolve()
HERE = Path(__file__).parent
TRAIN = "train model.onnx --data data.npz --out tuned.onnx --epochs 30 --lr 0.05".split()


def run(*command, status=0, **settings):
    """Gives all that the command wrote. Its environment holds only the settings and the system's PATH."""
    result = subprocess.run(
        command, env={"PATH": SYSTEM_PATH, **settings}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def network_settings():
    """How this machine reaches PyPI and conda-forge."""
    wanted = re.compile(r"^(HOME|PIP_.*|CONDA_(SSL_VERIFY|CHANNEL_ALIAS)|SSL_CERT_.*|.*_CA_BUNDLE|.*_PROXY)$", re.I)
    return {name: value for name, value in os.environ.items() if wanted.match(name)}


def system_tool(name):
    return shutil.which(name, path=SYSTEM_PATH) or pytest.skip(f"the system has no {name}")


def packaged(pattern, target):
    return next((ROOT / "build" / "dist").glob(pattern), None) or pytest.skip(f"needs `make {target}`")


def assert_trained():
    """ONNX Runtime finds that tuned.onnx has learnt what model.onnx did not know."""
    data = np.load("data.npz")
    before, after = ((oracle(name, x=data["x"]).argmax(1) == data["y"]).mean() for name in ("model.onnx", "tuned.onnx"))
    assert before < 0.6
    assert after > 0.9


def make_venv(folder):
    """Of the system's Python, not conda's. Gives its folder of programs."""
    if subprocess.run([system_tool("python3"), "-m", "venv", folder], capture_output=True).returncode != 0:
        pytest.skip("the system's Python has no venv")
    return folder / "bin"


def pip_download(programs, *packages):
    command = [programs / "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", *packages]
    result = subprocess.run(command, env=network_settings(), capture_output=True, text=True)
    if result.returncode != 0:
        pytest.skip(f"pip could not download {packages}: {result.stderr[-300:]}")


def path_without_conda(folder):
    """A PATH with the system's programs, but no conda and no build tools."""
    absent = (
        r"micromamba|mamba|conda|g?make|cmake|ninja|cc|[cg]\+\+|gcc|as|ld|ar|ranlib|nm|strip|pkg-config|\w+-linux-.*"
    )
    folder.mkdir()
    for program in (path for place in SYSTEM_PATH.split(":") for path in Path(place).iterdir()):
        if not re.fullmatch(absent, program.name) and not (folder / program.name).is_symlink():
            (folder / program.name).symlink_to(program)
    return str(folder)
