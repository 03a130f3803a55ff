"""The wheel, in a clean virtual environment of the system's Python."""

import email
import json
import tarfile
import zipfile

import pytest
import tomllib
from install_support import ENVIRONMENTS, HERE, TRAIN, VERSION, assert_trained, make_venv, packaged, pip_download, run
from toolchain import MACHINE, ROOT

TAG = f"cp311-cp311-manylinux_2_28_{MACHINE}"


@pytest.fixture(scope="module")
def wheel():
    return packaged(f"burnish-{VERSION}-cp311-*.whl", "wheel")


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    programs = make_venv(tmp_path_factory.mktemp("venv"))
    if not (programs / "python3.11").exists():
        pytest.skip("the wheel is for Python 3.11, and the system has another")
    pip_download(programs, "numpy", "onnx", "onnxruntime")
    run(programs / "pip", "install", "--no-index", wheel)
    return programs


def test_the_wheel_describes_itself(wheel):
    assert wheel.name == f"burnish-{VERSION}-{TAG}.whl"
    with zipfile.ZipFile(wheel) as files:
        metadata = email.message_from_bytes(files.read(f"burnish-{VERSION}.dist-info/METADATA"))
        assert f"Root-Is-Purelib: false\nTag: {TAG}\n" in files.read(f"burnish-{VERSION}.dist-info/WHEEL").decode()
        assert {"burnish/py.typed", "burnish/_core.pyi"} <= set(files.namelist())
        assert "burnish/_native/share/licenses/burnish/nanobind/LICENSE" in files.namelist()
        assert [name for name in files.namelist() if bytes(ENVIRONMENTS / "build") in files.read(name)] == []
    assert [need.partition(">")[0] for need in metadata.get_all("Requires-Dist") if "extra" not in need] == ["numpy"]


def test_pip_puts_both_programs_on_the_path(programs):
    run("burnish", *TRAIN, PATH=str(programs))
    assert_trained()
    assert "absent.onnx" in run("burnish", "inspect", "absent.onnx", status=2, PATH=str(programs))
    assert VERSION in run("assay", "--version", PATH=str(programs))


@pytest.mark.parametrize("order", ["burnish numpy onnx onnxruntime", "onnxruntime onnx numpy burnish"])
def test_the_module_trains_beside_its_peers(programs, order):
    run(programs / "python", HERE / "beside_peers.py", *order.split())
    assert_trained()


def test_the_module_loads_nothing_of_the_builds(programs):
    script = "import burnish, json; print(json.dumps([burnish.__version__, open('/proc/self/maps').read()]))"
    version, mapped = json.loads(run(programs / "python", "-c", script))
    assert version == VERSION
    assert "burnish/_native/lib/burnish/libstdc++-burnish.so.6" in mapped
    assert str(ENVIRONMENTS) not in mapped


def test_the_source_distribution_holds_every_tracked_file(programs, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip_download(programs, *tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"])
    script = "import os, sys, build_backend; os.chdir(sys.argv[1]); build_backend.build_sdist(sys.argv[2])"
    run(programs / "python", "-c", script, ROOT, tmp_path, PYTHONPATH=str(ROOT / "scripts"))
    with tarfile.open(f"burnish-{VERSION}.tar.gz") as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    tracked = run("git", "-c", "safe.directory=*", "-C", ROOT, "ls-files").splitlines()
    assert [name for name in tracked if name not in held and (ROOT / name).exists()] == []
    assert [name for name in held if name.startswith(("build/", ".env/"))] == []
