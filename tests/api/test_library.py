"""The shared library as a file: what it exports, and what it leaves alone in the program that loads it."""

import re
import subprocess
import sys
from pathlib import Path

import c_binding
import numpy as np
from cli_support import save_model
from PIL import Image
from toolchain import BUILD, ROOT, cached, output_of

HEADERS = sorted((ROOT / "include").rglob("*.h"))


def symbols(which, library=c_binding.LIBRARY):
    """Each with its version, which is empty if it has none."""
    listing = output_of(cached("CMAKE_NM"), "--dynamic", "--demangle", "--format=just-symbols", which, library)
    return {line.partition("@")[0]: line.partition("@")[2].lstrip("@") for line in listing.splitlines()}


def cxx_version():
    return "BURNISH_CXX_" + c_binding.status_of("version").decode()


def test_only_the_public_api_is_exported():
    declared = set(re.findall(r"\w+", " ".join(path.read_text() for path in HEADERS)))
    exported = {name: version for name, version in symbols("--defined-only").items() if not name.startswith("BURNISH_")}
    in_c = {name for name, version in exported.items() if version.startswith("BURNISH_C_")}
    assert in_c == {f"burnish_{name}" for name in c_binding.declarations()}
    assert any(symbol.startswith("burnish::Model::load") for symbol in exported)
    for symbol in exported.keys() - in_c:
        name = re.match(r"(?:[a-z ]+ for )?burnish::(?:detail::)?(\w+)", symbol)
        assert name and name[1] in declared, symbol
        assert not re.search(r"burnish::(ir|runtime|train|data|api|importer|backend|compile|options|c)::", symbol)
        assert exported[symbol] == cxx_version(), "name the C++ node of src/api/exports.map for this release"


def test_the_first_c_functions_stay_as_they_were():
    """Programs that were built against them must run for ever, so the fixture is never changed."""
    versions = symbols("--defined-only")
    declared = {
        f"{result} burnish_{name}({', '.join(parameters.values())})"
        for name, (result, parameters) in c_binding.declarations().items()
        if versions[f"burnish_{name}"] == "BURNISH_C_1"
    }
    assert declared == set((Path(__file__).parent / "fixtures" / "c-abi-1.txt").read_text().splitlines())


def test_a_cxx_program_of_another_release_fails_to_load(tmp_path):
    stale, other = tmp_path / "stale", re.sub(r"\d", "0", cxx_version())
    stale.write_bytes((BUILD / "examples" / "derivatives").read_bytes().replace(cxx_version().encode(), other.encode()))
    stale.chmod(0o755)
    result = subprocess.run([stale], capture_output=True, text=True, env={"LD_LIBRARY_PATH": BUILD / "lib"})
    assert result.returncode != 0 and f"version `{other}' not found" in result.stderr


def test_public_headers_include_only_each_other_and_the_standard_library():
    for path in HEADERS:
        for included in re.findall(r"#include (\S+)", path.read_text()):
            assert re.fullmatch(r'<\w+>|<std(def|int)\.h>|"burnish/[\w/]+\.h"', included), path


def test_no_library_calls_what_prints_results_or_exits_or_takes_signals():
    # Not sigaction, with which it takes back the handlers that MPI installs. The next test watches those.
    forbidden = {"exit", "_exit", "_Exit", "quick_exit", "abort", "signal", "stdout", "puts", "printf"}
    forbidden |= {"perror", "std::cout", "std::cerr", "std::clog"}
    for library in (BUILD / "lib").glob("libburnish*.so"):
        assert not forbidden & symbols("--undefined-only", library).keys(), library


# Protobuf, libpng and libjpeg all print their own complaints unless they are stopped.
HOST = """
import re
from pathlib import Path

def signals():  # glibc keeps 32 and 33 for its threads
    masks = re.findall(r"Sig(?:Blk|Ign|Cgt):\\t(\\w+)", Path("/proc/self/status").read_text())
    return [int(mask, 16) & ~(3 << 31) for mask in masks]

def outcome(work):
    try:
        work()
        return "done"
    except c.Failure:
        return "refused"

before = signals()
import c_binding as c
model = c.make("model_load", "cnn.onnx", None)
outcomes = [outcome(lambda: c.make("model_load", name, None)) for name in ("half.onnx", "cut.png")]
outcome(lambda: c.make("model_load", "latin.onnx", None))
for folder, options in [("good", ["checkpoint-dir=run", "strategy=mirrored"]), ("good", ["device=tpu"]),
                        ("cut-png", []), ("cut-jpg", [])]:
    outcomes.append(outcome(lambda: c.train(model, c.make("data_load", model, folder, None), options)))
outcome(lambda: c.make("model_load", "cnn.onnx", ["device=cuda"]))
if (c.LIBRARY.parent / "libburnish_mpi.so").exists():
    c.train(model, c.make("data_load", model, "good", None), ["strategy=mpi"])
assert signals() == before
Path("outcomes").write_text(" ".join(outcomes))
"""


def test_the_library_is_silent_and_leaves_signals_alone_whatever_it_is_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = "(float[N,3,4,4] pixels) => (float[N,2] y) { f = Flatten(pixels) y = MatMul(f, w) }"
    save_model("cnn.onnx", graph, {"w": np.zeros((48, 2), np.float32)})
    model = Path("cnn.onnx").read_bytes()
    Path("half.onnx").write_bytes(model[:100])
    Path("latin.onnx").write_bytes(model.replace(b"pixels", b"pix\xe9ls"))
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    for folder, suffix, share in [("good", "png", 1), ("cut-png", "png", 0.5), ("cut-jpg", "jpg", 0.5)]:
        picture.save(f"whole.{suffix}")
        whole = Path(f"whole.{suffix}").read_bytes()
        for label in "ab":
            Path(folder, label).mkdir(parents=True)
            Path(folder, label, f"1.{suffix}").write_bytes(whole[: int(len(whole) * share)])
    Path("cut.png").write_bytes(Path("cut-png/a/1.png").read_bytes())
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    result = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout + result.stderr == "", result.stdout + result.stderr
    assert Path("outcomes").read_text() == "refused refused done refused refused refused"
