"""Runs the blocks of code in the pages, and the examples in the programs' help."""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from devices import has_real_gpu
from pages import NOT_CODE, PAGES, RUNNABLE, blocks, blocks_in, prose_of
from programs import PROGRAMS, all_commands, environment, example_of
from samples import write_samples
from toolchain import BUILD, ROOT, cached, compile_program, output_of

# What mpirun needs for two ranks in a container, whatever its user and its cores.
ON_ONE_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,sm",
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with contextlib.chdir(folder):
        write_samples()
    return folder


@pytest.fixture
def run(samples, tmp_path, monkeypatch):
    """Runs a command in a fresh copy of the samples, and gives its output."""
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(cached("CMAKE_COMMAND")).parent), prepend=":")  # for ctest and mpirun
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    return lambda *command: output_of(*command, env=environment(HOME=str(tmp_path), **ON_ONE_MACHINE), timeout=300)


def each(language):
    """The test's parameters: each block, skipped if its page says why."""
    return [
        pytest.param(block, id=str(block), marks=pytest.mark.skipif(bool(why := block.why_not_run), reason=why or ""))
        for block in blocks(language)
    ]


def check_output(printed, code):
    claimed = re.findall(r"(?://|#).*\bprints (.*)", code)
    assert [line for line in printed.splitlines() if line in claimed] == claimed, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_escapes_these_tests(page):
    assert {block.language for block in blocks_in(page)} <= {*RUNNABLE, *NOT_CODE}
    assert not re.findall(r"\n\n(?: {4}|\t).*|```.*|~~~.*|\n<!-- not run.*", prose_of(page)), (
        "fence it, with a language"
    )
    for block in blocks_in(page):
        assert block.language != "text" or not re.match(r"(burnish|assay|make|pip) [a-z]", block.code), str(block)


@pytest.mark.parametrize("block", each("sh"))
def test_shell(block, run, request):
    if "cuda:1" in block.code and has_real_gpu():
        pytest.skip("it needs the simulator's two GPUs, and this machine's GPU takes the simulator's place")
    if "cuda" in block.code and not has_real_gpu():
        request.getfixturevalue("simulated_gpu")
    if "mpirun" in block.code and not (shutil.which("mpirun") and (BUILD / "lib" / "libburnish_mpi.so").exists()):
        pytest.skip("MPI is not installed")
    check_output(run("bash", "-e", "-o", "pipefail", "-c", block.code), block.code)


@pytest.mark.parametrize("block", each("python"))
def test_python(block, run):
    so_far = [other for other in blocks("python") if other.page == block.page and other.line <= block.line]
    code = "".join(other.code for other in so_far if not other.why_not_run)
    check_output(run(sys.executable, "-c", code), code)


@pytest.mark.parametrize("block", each("c"))
def test_c(block, run):
    Path("snippet.c").write_text(f'#line {block.line} "{block.page}"\n{block.code}')
    check_output(run(compile_program(Path("snippet.c").resolve())), block.code)


@pytest.fixture(scope="module")
def cpp_snippets(tmp_path_factory):
    """One program, which runs the snippet that its argument names."""
    bodies = "".join(
        f'if (name == "{block}") {{\n#line {block.line} "{block.page}"\n{block.code}return 0;\n}}\n'
        for block in blocks("cpp")
        if not block.why_not_run
    )
    source = tmp_path_factory.mktemp("cpp") / "snippets.cpp"
    source.write_text(
        "#include <burnish/burnish.h>\n#include <iostream>\nusing namespace burnish;\n"
        f"int main(int, char** words) {{\nconst std::string name = words[1];\n{bodies}return 1;\n}}\n"
    )
    return compile_program(source)


@pytest.mark.parametrize("block", each("cpp"))
def test_cpp(block, run, cpp_snippets):
    check_output(run(cpp_snippets, str(block)), block.code)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_examples_in_the_help(program, run):
    for command in all_commands(program):
        if command != "assay serve":
            run("bash", "-c", example_of(command))


def test_the_example_of_serving(run):
    run("assay", "import", "ci.log")
    words = shlex.split(example_of("assay serve"))
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment()) as server:
        try:
            assert b"http://127.0.0.1:" in server.stdout.readline()
        finally:
            server.terminate()


def test_assay_can_be_configured_without_the_runtime(tmp_path):
    (block,) = [block for block in blocks("sh") if block.code.startswith("cmake -S assay")]
    words = block.code.partition("&&")[0].replace("assay/build", str(tmp_path)).split()[1:]
    tools = [f"-D{name}={cached(name)}" for name in ("CMAKE_PREFIX_PATH", "CMAKE_CXX_COMPILER")]
    output_of(cached("CMAKE_COMMAND"), *words, *tools, cwd=ROOT)
    assert "... assay\n" in output_of(cached("CMAKE_COMMAND"), "--build", tmp_path, "--target", "help")
