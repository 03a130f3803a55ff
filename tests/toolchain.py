"""Compiles programs against the library in the build folder, with the tools that built it."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = (ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release")).resolve()


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cached(variable):
    return re.search(rf"^{variable}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def compile_program(source):
    """Compiles C99 or C++20, by the suffix, into a program beside the source. A warning is an error."""
    compiler = cached("CMAKE_CXX_COMPILER")
    language = ["-x", "c", "-std=c99", "-pedantic"] if source.suffix == ".c" else ["-std=c++20"]
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Wno-unused-variable"]
    library = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lburnish"]
    flags = [*cached("CMAKE_CXX_FLAGS").split(), *warnings, f"-I{ROOT / 'include'}"]
    output_of(compiler, *flags, *language, source, "-o", source.with_suffix(""), *library)
    return source.with_suffix("")
