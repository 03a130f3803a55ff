"""What pip builds burnish with. `make wheel-files` sets up, compiles and bundles; hatchling writes the archives."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.build import build_sdist, build_wheel
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilder

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_wheel", "prepare_metadata_for_build_wheel"]

ROOT = Path(__file__).resolve().parents[1]
FILES = ROOT / "build" / "package" / "wheel"


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """The installer brings py-rattler, since the environment that it builds in may have no pip."""
    is_linux_cpython = (sys.platform, sys.implementation.name, sys.abiflags) == ("linux", "cpython", "")
    if not is_linux_cpython or platform.machine() not in ("x86_64", "aarch64") or sys.maxsize < 2**32:
        sys.exit("burnish builds only for 64-bit CPython with the GIL, on Linux on x86-64 or aarch64.")
    if any(shutil.which(tool) for tool in ("micromamba", "mamba", "conda")):
        return []
    lines = (ROOT / "environments" / "bootstrap.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Any = None) -> str:
    """Without this, pip would compile everything before it learns what burnish needs."""
    builder = WheelBuilder(str(ROOT))
    folder = Path(metadata_directory) / f"{builder.artifact_project_id}.dist-info"
    folder.mkdir(exist_ok=True)
    (folder / "METADATA").write_text(builder.config.core_metadata_constructor(builder.metadata), encoding="utf-8")
    return folder.name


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
    return f"{python}-{python}-manylinux_2_{max(28, *minors)}_{platform.machine()}"


class WheelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        run(find_make(), "wheel-files", f"PYTHON_VERSION={sys.version_info.major}.{sys.version_info.minor}")
        build_data["force_include"] = {str(path): path.name for path in FILES.iterdir()}
        build_data["pure_python"] = False
        build_data["tag"] = wheel_tag()
