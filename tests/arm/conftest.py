import tarfile

import pytest
from toolchain import ROOT, cached


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The archive, unpacked."""
    name = f"burnish-{cached('CMAKE_PROJECT_VERSION')}-linux-aarch64"
    folder = tmp_path_factory.mktemp("archive")
    with tarfile.open(ROOT / "build" / "dist" / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="tar")
    return folder / name


@pytest.fixture(scope="session")
def program(prefix):
    return prefix / "bin" / "burnish"
