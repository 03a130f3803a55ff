import numpy as np
import pytest
from cli_support import save_model
from install_support import VERSION, packaged, run


@pytest.fixture(autouse=True)
def model_and_data(tmp_path, monkeypatch):
    """Each test runs in a folder of its own that holds model.onnx and data.npz."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(3)
    weights = {"w": 0.1 * rng.standard_normal((6, 3), np.float32), "b": np.zeros(3, np.float32)}
    save_model("model.onnx", "(float[N,6] x) => (float[N,3] logits) { logits = Gemm(x, w, b) }", weights)
    x = rng.standard_normal((200, 6), np.float32)
    np.savez_compressed("data.npz", x=x, y=x[:, :3].argmax(1))


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The archive, unpacked and then moved."""
    archive = packaged(f"burnish-{VERSION}-*.tar.gz", "archive")
    folder = tmp_path_factory.mktemp("archive")
    run("tar", "-xzf", archive, "-C", folder)
    return (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved")
