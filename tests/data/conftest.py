import subprocess

import numpy as np
import pytest
from data_support import Driver
from toolchain import BUILD


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """The data layer, in a folder of the test's own. It must print nothing."""
    monkeypatch.chdir(tmp_path)
    pipe = subprocess.PIPE
    with open("stderr", "w") as errors:
        with subprocess.Popen([BUILD / "tests" / "data_driver"], stdin=pipe, stdout=pipe, stderr=errors) as process:
            yield Driver(process)
    assert (process.returncode, (tmp_path / "stderr").read_text()) == (0, "")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
