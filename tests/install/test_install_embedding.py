"""Programs that the system's own compiler builds against the installed library."""

import shlex
from pathlib import Path

import pytest
from install_support import HERE, VERSION, assert_trained, run, system_tool
from toolchain import ROOT

C_EXAMPLE = ROOT / "examples" / "fine_tune.c"
FILES = ("model.onnx", "data.npz", "tuned.onnx")


def build_with_cmake(source, build, prefix):
    system_tool("g++")
    run(system_tool("cmake"), "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)


@pytest.fixture(scope="module")
def consumer(prefix, tmp_path_factory):
    build = tmp_path_factory.mktemp("consumer")
    build_with_cmake(HERE / "consumer", build, prefix)
    return build / "consumer"


def test_a_cmake_project_fine_tunes_with_the_systems_cpp_library(consumer):
    assert "libstdc++.so.6 => /" in run("ldd", consumer)
    output = run(consumer)
    assert_trained()
    assert "input error: 1: " in output
    assert "a file whose name is too long for a short string.onnx" in output
    assert "interrupted by the callback\nrethrown on another thread\nsteps: 210\n" in output
    assert "notes: the task is classify" in output
    assert output.endswith("uncaught: 0, a half: 0.5\n")


def test_a_programs_own_protobuf_does_not_replace_ours(consumer):
    protobuf = next(Path("/usr/lib").glob("*/libprotobuf.so.*"), None) or pytest.skip("the system has no protobuf")
    run(consumer, LD_PRELOAD=str(protobuf))
    assert_trained()


def test_a_c_program_fine_tunes_through_pkg_config(prefix):
    def pkg_config(*options):
        return run(system_tool("pkg-config"), *options, "burnish", PKG_CONFIG_PATH=str(prefix / "lib" / "pkgconfig"))

    assert pkg_config("--modversion").strip() == VERSION
    flags = shlex.split(pkg_config("--cflags", "--libs"))
    run(system_tool("gcc"), "-std=c99", "-Wall", "-Werror", "-pedantic", C_EXAMPLE, "-o", "fine_tune", *flags)
    run("./fine_tune", *FILES)
    assert_trained()


def test_a_cmake_project_needs_no_cpp_compiler_for_c(prefix):
    Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.20)
        project(in_c LANGUAGES C)
        find_package(burnish REQUIRED)
        add_executable(fine_tune {C_EXAMPLE})
        target_link_libraries(fine_tune PRIVATE burnish::burnish)""")
    build_with_cmake(".", "build", prefix)
    run("build/fine_tune", *FILES)
    assert_trained()


def test_the_installed_headers_need_no_others(prefix):
    headers = sorted(prefix.glob("include/burnish/*.h"))
    assert [path.name for path in headers] == sorted(path.name for path in ROOT.glob("include/burnish/*.h"))
    Path("all.cpp").write_text("".join(f"#include <burnish/{path.name}>\n" for path in headers))
    run(
        system_tool("g++"),
        "-std=c++20",
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{prefix}/include",
        "all.cpp",
    )
