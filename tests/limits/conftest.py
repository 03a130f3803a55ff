import pytest
from cli_support import save_model


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """With echo.onnx, which gives back an input of any shape."""
    monkeypatch.chdir(tmp_path)
    save_model("echo.onnx", "(float[] x) => (float[] y) { y = Identity(x) }")
