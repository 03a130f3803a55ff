"""The main job on real data: the small CNN learns Fashion-MNIST, and ONNX Runtime agrees about the result."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import workloads
from measure import BURNISH, has_bf16

import onnx

DATA = Path("/usr/share/datasets/fashion-mnist")
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs Debian's dataset-fashion-mnist")


def read_split(prefix):
    images = np.frombuffer(gzip.decompress((DATA / f"{prefix}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress((DATA / f"{prefix}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return {"x": images.reshape(-1, 1, 28, 28) / np.float32(255), "y": labels.astype(np.int64)}


def burnish(command):
    return subprocess.run([BURNISH, *command.split()], check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def test(tmp_path, monkeypatch):
    """The test images, in a folder that has both splits and the model."""
    monkeypatch.chdir(tmp_path)
    test = read_split("t10k")
    np.savez("test.npz", **test)
    np.savez("train.npz", **read_split("train"))
    workloads.export(workloads.build("cnn"), workloads.WORKLOADS["cnn"].inputs(2), Path("cnn.onnx"), dynamo=True)
    yield test
    Path("train.npz").unlink()


def accuracy_after_two_epochs(options=""):
    burnish(f"train cnn.onnx --data train.npz --validate test.npz --epochs 2 --out tuned.onnx {options}")
    return json.loads(burnish("eval tuned.onnx --data test.npz --json"))["accuracy"]


def test_two_epochs_pass_88_percent(test):
    accuracy = accuracy_after_two_epochs()

    assert accuracy > 0.88
    session = onnxruntime.InferenceSession("tuned.onnx")
    logits = np.concatenate([session.run(None, {"x": part})[0] for part in np.split(test["x"], 100)])
    # One image in the 10,000 may be a tie to within rounding.
    assert np.mean(logits.argmax(1) == test["y"]) == pytest.approx(accuracy, abs=1.5e-4)

    burnish("train cnn.onnx --data train.npz --steps 0 --out same.onnx")
    same = onnx.load("same.onnx")
    assert same.metadata_props.pop().key == "burnish.recipe"
    assert same == onnx.load("cnn.onnx")


@pytest.mark.skipif(
    not (has_bf16() or os.environ.get("BURNISH_EMULATE_BF16")),
    reason="needs AMX or AVX-512 BF16; with BURNISH_EMULATE_BF16=1 it runs anywhere, for some minutes",
)
def test_bf16_comes_within_half_a_point(test):
    # The rate decays, so that the last few batches do not decide the accuracy.
    exact, rounded = (accuracy_after_two_epochs(f"--schedule cosine --precision {name}") for name in ("fp32", "bf16"))
    print(f"float32 {exact:.2%}, bfloat16 {rounded:.2%}")
    assert rounded == pytest.approx(exact, abs=0.005)
