"""The devices that tests run on: the CPU, a GPU, and where there is no GPU a simulated one."""

import os
import tempfile
from pathlib import Path

import pytest
from devices import DEVICES, settings_for, why_absent


@pytest.fixture(scope="session")
def gpu_folder(tmp_path_factory):
    """This run's kernel cache, and the source of every kernel that the simulator has been given."""
    if shared := os.environ.get("ASSAY_SHARED_FOLDER"):  # where one worker finds the others' sources
        return Path(tempfile.mkdtemp(prefix="gpu", dir=shared))
    return tmp_path_factory.mktemp("gpu")


def _use(kind, gpu_folder, monkeypatch):
    if reason := why_absent(kind):
        pytest.skip(reason)
    for name, value in settings_for(kind, gpu_folder).items():
        monkeypatch.setenv(name, value)
    return "cpu" if kind == "cpu" else "cuda"


@pytest.fixture(params=DEVICES)
def device(request, gpu_folder, monkeypatch):
    """The name to give burnish, in this process or in one that it starts."""
    return _use(request.param, gpu_folder, monkeypatch)


@pytest.fixture(params=DEVICES[1:])
def gpu(request, gpu_folder, monkeypatch):
    return _use(request.param, gpu_folder, monkeypatch)


@pytest.fixture
def simulated_gpu(gpu_folder, monkeypatch):
    return _use("simulated", gpu_folder, monkeypatch)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.name == "test_every_kernel_so_far_compiles_for_sm_80_and_sm_90")
