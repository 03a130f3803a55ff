"""The archive, `make install` and plain `cmake --install`."""

import os
import re
import shutil
from pathlib import Path

import pytest
from install_support import ENVIRONMENTS, TRAIN, VERSION, assert_trained, run, system_tool
from toolchain import BUILD, MACHINE, ON_ARM, ROOT

TOOLS = ENVIRONMENTS / "build" / "bin"
NM, READELF = TOOLS / f"{MACHINE}-conda-linux-gnu-nm", TOOLS / f"{MACHINE}-conda-linux-gnu-readelf"
GLIBC = re.compile(r"(ld-linux-[\w-]+|lib(c|m|dl|rt|pthread|resolv))\.so")


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def binaries_in(prefix):
    return [*prefix.glob("bin/*"), *prefix.glob("lib/*.so*"), *prefix.glob("lib/burnish/*")]


def exported_by(*libraries, demangle=False):
    listing = run(NM, "--dynamic", "--defined-only", *(["--demangle"] if demangle else []), *libraries)
    return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\n]+)", listing, re.MULTILINE))


def require_module(prefix, name):
    if not (BUILD / "lib" / name).exists():
        pytest.skip(f"this build has no {name}")
    assert (prefix / "lib" / name).exists()


def test_the_moved_archive_trains(prefix):
    run(prefix / "bin" / "burnish", *TRAIN)
    assert_trained()


def test_a_link_to_the_program_works_from_a_folder_with_spaces(prefix, tmp_path):
    shutil.copytree(prefix, "my tools", symlinks=True, copy_function=os.link)
    Path("burnish").symlink_to(tmp_path / "my tools" / "bin" / "burnish")
    assert VERSION in run("./burnish", "--version")


def test_assay_keeps_a_history(prefix, tmp_path):
    Path("results.xml").write_text('<testsuite name="suite"><testcase classname="A" name="b"/></testsuite>')
    run(prefix / "bin" / "assay", "import", "results.xml", "--json", "report.json", HOME=str(tmp_path))
    assert '"passed"' in Path("report.json").read_text()


@pytest.mark.parametrize("name", ["burnish", "assay"])
def test_completions_are_where_the_shells_look(prefix, name):
    places = {
        "bash": f"bash-completion/completions/{name}",
        "zsh": f"zsh/site-functions/_{name}",
        "fish": f"fish/vendor_completions.d/{name}.fish",
    }
    for shell, place in places.items():
        assert (prefix / "share" / place).read_text() == run(prefix / "bin" / name, "completion", shell)


def test_only_glibc_comes_from_outside(prefix):
    binaries = [path for path in binaries_in(prefix) if path.name not in ("libburnish_mpi.so", "libburnish_arrow.so")]
    loaded = dict(re.findall(r"(\S+) => (\S+)", run("ldd", *binaries)))
    assert "libstdc++-burnish.so.6" in loaded
    assert [name for name, path in loaded.items() if not path.startswith(str(prefix)) and not GLIBC.match(name)] == []


def test_no_file_names_the_checkout_or_the_environment(prefix):
    for path in files_in(prefix):
        content = path.read_bytes()
        assert bytes(ENVIRONMENTS) not in content, path
        assert bytes(BUILD) not in content, path
        assert bytes(ROOT / "include") not in content, path


def test_the_install_takes_under_120_mb(prefix):
    assert sum(path.stat().st_size for path in files_in(prefix)) < 120e6


def test_it_needs_no_glibc_newer_than_2_28(prefix):
    versions = re.findall(r"Name: GLIBC_2\.(\d+)", run(READELF, "--version-info", *binaries_in(prefix)))
    assert max(map(int, versions)) <= 28
    glibc = TOOLS.parent / f"{MACHINE}-conda-linux-gnu" / "sysroot" / "lib64"
    run(glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", glibc, prefix / "bin" / "burnish", *TRAIN)
    assert_trained()


def test_only_the_public_api_is_exported(prefix):
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    declared = set(re.findall(r"\w+", headers))
    symbols = exported_by(prefix / "lib" / "libburnish.so", demangle=True)
    assert any(symbol.startswith("burnish::Model::train(") for symbol in symbols)
    for symbol in symbols:
        name = re.match(r"(?:(?:typeinfo|typeinfo name|vtable) for )?(burnish(?:::|_)[\w:]+)", symbol)
        assert name, symbol
        assert set(re.findall(r"\w+", name[1])) <= declared, symbol


def test_bundled_libraries_have_private_names(prefix):
    libraries = list(prefix.glob("lib/burnish/*"))
    for soname in re.findall(r"soname: \[(.*)\]", run(READELF, "--dynamic", *libraries)):
        assert "-burnish.so" in soname
    runtime = exported_by(*prefix.glob("lib/burnish/libstdc++*"), *prefix.glob("lib/burnish/libgcc_s*"))
    others = exported_by(*libraries) - runtime
    assert len(others) > 10_000
    assert [symbol for symbol in others if not symbol.endswith(".burnish")] == []


def test_the_licences_of_bundled_code_come_along(prefix):
    licenses = prefix / "share" / "licenses" / "burnish"
    assert (licenses / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    listed = re.findall(r"^(\S+) [\d.]+: ", (licenses / "BUNDLED").read_text(), re.MULTILINE)
    assert {"libprotobuf", "libabseil", "onnx" if ON_ARM else "libonnx", "libstdcxx", "nlohmann_json"} <= set(listed)
    # SQLite is in the public domain, and utfcpp's Boost licence asks for no notice in a program.
    assert [name for name in listed if not (licenses / name).is_dir()] == ["libsqlite", "utfcpp"]


def test_the_cuda_module_loads(prefix):
    require_module(prefix, "libburnish_cuda.so")
    output = run(prefix / "bin" / "burnish", *TRAIN, "--device", "cuda", status=2, BURNISH_CUDA_DRIVER="libabsent.so")
    assert "the NVIDIA driver is missing" in output


def test_the_mpi_module_uses_the_users_mpi(prefix, tmp_path):
    require_module(prefix, "libburnish_mpi.so")
    launch = [TOOLS / "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    settings = {"LD_LIBRARY_PATH": str(TOOLS.parent / "lib"), "HOME": str(tmp_path)}
    run(*launch, prefix / "bin" / "burnish", *TRAIN, "--strategy", "mpi", **settings)
    assert_trained()


def test_make_install_honours_destdir_and_leaves_the_prefix_as_it_was(prefix, tmp_path):
    root = tmp_path / "a stage" / "opt" / "tools"
    (root / "lib64").mkdir(parents=True, mode=0o750)
    (root / "lib").symlink_to("lib64")
    # With --old-file, make takes what it bundled for the archive.
    make = [system_tool("make"), "-C", ROOT, "--old-file=bundled", "install"]
    run(*make, "PREFIX=/opt/tools", f"DESTDIR={tmp_path / 'a stage'}")
    assert (root / "lib").is_symlink()
    assert (root / "lib64").stat().st_mode & 0o777 == 0o750
    assert all((root / path.relative_to(prefix)).exists() for path in prefix.rglob("*"))
    run(root / "bin" / "burnish", *TRAIN)
    assert_trained()


def test_plain_cmake_install_uses_the_libraries_that_it_was_built_with(prefix, tmp_path):
    run(TOOLS / "cmake", "--install", BUILD, "--prefix", tmp_path / "plain")
    assert not (tmp_path / "plain" / "lib" / "burnish").exists()
    assert str(tmp_path / "plain") in run("ldd", "plain/bin/burnish")
    run("plain/bin/burnish", *TRAIN)
    assert_trained()
