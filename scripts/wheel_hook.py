"""What hatchling, the build backend, runs to fill a wheel: `make wheel-files`, which sets up, builds and bundles."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[1]
FILES = ROOT / "build" / "package" / "wheel"


def require_supported(kind: str) -> None:
    if kind == "editable":
        sys.exit("burnish has no editable install. Leave out -e, or run `make python` and set PYTHONPATH.")
    if (sys.platform, platform.machine(), sys.implementation.name) != ("linux", "x86_64", "cpython") or sys.abiflags:
        sys.exit("burnish builds only for CPython with the GIL, on Linux on x86-64.")


def run(*command: str | Path) -> None:
    settings = {**os.environ, "BURNISH_BOOTSTRAP_PYTHON": sys.executable}
    if subprocess.run(command, cwd=ROOT, env=settings).returncode != 0:
        sys.exit("burnish could not be built; the reason is above.")


def find_make() -> str | Path:
    if found := shutil.which("make"):
        return found
    make = ROOT / ".env" / "make" / "bin" / "make"
    if not make.exists():
        run(ROOT / "scripts" / "make-environment", make.parents[1], "make=4.4")
    return make


def wheel_tag() -> str:
    """It names the newest glibc whose symbols any of the binaries use, and at least the one that we build for."""
    contents = (path.read_bytes() for path in FILES.rglob("*") if path.is_file())
    minors = [int(minor) for content in contents for minor in re.findall(rb"\0GLIBC_2\.(\d+)", content)]
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}-manylinux_2_{max(28, *minors)}_x86_64"


class WheelHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """The installer brings py-rattler, since the environment that it builds in may have no pip."""
        lines = (ROOT / "environments" / "bootstrap.txt").read_text().splitlines()
        has_conda = any(shutil.which(tool) for tool in ("micromamba", "mamba", "conda"))
        return [] if has_conda else [line for line in lines if not line.startswith("#")]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        require_supported(version)
        run(find_make(), "wheel-files", f"PYTHON_VERSION={sys.version_info.major}.{sys.version_info.minor}")
        build_data["force_include"] = {str(path): path.name for path in FILES.iterdir()}
        build_data["pure_python"] = False
        build_data["tag"] = wheel_tag()
