"""pip builds the last commit from its URL, with no conda and no compiler. `make test-git-install` runs this."""

import os

import pytest
from install_support import (
    HERE,
    TRAIN,
    VERSION,
    assert_trained,
    make_venv,
    network_settings,
    path_without_conda,
    pip_download,
    run,
)
from toolchain import ROOT


@pytest.mark.skipif("BURNISH_TEST_GIT_INSTALL" not in os.environ, reason="a cold build: `make test-git-install`")
def test_pip_installs_from_a_git_url(tmp_path):
    programs = make_venv(tmp_path / "venv")
    caches = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PATH": path_without_conda(tmp_path / "path")}
    run(programs / "pip", "install", f"git+file://{ROOT}", **network_settings(), **caches)
    # pip has deleted its checkout by now, and the environments in it.
    run("burnish", *TRAIN, PATH=str(programs))
    assert_trained()
    assert VERSION in run("assay", "--version", PATH=str(programs))

    peers = ["numpy", "torch", "onnx", "onnxruntime"]
    pip_download(programs, *peers)
    for order in (["burnish", *peers], [*peers, "burnish"]):
        os.remove("tuned.onnx")
        run(programs / "python", HERE / "beside_peers.py", *order)
        assert_trained()
