"""Compiles programs against the library in the build folder, with the tools that built it."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = (ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release")).resolve()
IS_SANITIZED = "BURNISH_SANITIZED" in os.environ
MACHINE = os.uname().machine
ON_ARM = MACHINE == "aarch64"
# The lowest instruction set, and the next, which has no bfloat16 either.
BASELINE, USUAL_ISA = ("neon", "neon_dotprod") if ON_ARM else ("sse2", "avx2")


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def preloading(library):
    """The setting that preloads a library. A sanitizer that is preloaded already must stay first."""
    return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}".strip()}


def cached(variable):
    return re.search(rf"^{variable}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def compile_program(source):
    """Compiles C99 or C++20, by the suffix, into a program beside the source. A warning is an error."""
    compiler = cached("CMAKE_CXX_COMPILER")
    language = ["-x", "c", "-std=c99", "-pedantic"] if source.suffix == ".c" else ["-std=c++20"]
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Wno-unused-variable"]
    library = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lburnish"]
    flags = [*cached("CMAKE_CXX_FLAGS").split(), *warnings, f"-I{ROOT / 'include'}"]
    if IS_SANITIZED:
        flags += [f"-fsanitize={cached('BURNISH_SANITIZERS')}", "-shared-libsan"]
        library.append(f"-Wl,-rpath-link,{cached('CMAKE_PREFIX_PATH')}/lib")
    output_of(compiler, *flags, *language, source, "-o", source.with_suffix(""), *library)
    return source.with_suffix("")
