"""A new last layer starts as good as scikit-learn's fit to the same features."""

from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, logged_losses, oracle, save_model
from sklearn.linear_model import LogisticRegression, Ridge

TRAIN = "train m.onnx --data t.npz --classes auto --out o.onnx"


def features_and_signal(size, rows=900):
    """m.onnx gives 40 features of this size, which are far from centred."""
    rng = np.random.default_rng(0)
    weights = {"w": size * rng.standard_normal((20, 40), np.float32) / 4, "b": size * np.ones(40, np.float32)}
    save_model("m.onnx", "(float[N,20] x) => (float[N,40] features) { a = Gemm(x, w, b) features = Abs(a) }", weights)
    x = rng.standard_normal((rows, 20), np.float32)
    features = oracle("m.onnx", x=x) / size
    return x, features, x @ rng.standard_normal((20, 6)) + rng.standard_normal((rows, 6))


@pytest.mark.parametrize("size", [0.05, 1, 10])
def test_classes_start_as_logistic_regression(size):
    x, features, signal = features_and_signal(size)
    y = signal.argmax(1)
    np.savez("t.npz", x=x[:300], y=y[:300])
    assert "first fitted" in burnish(f"{TRAIN} --steps 1 --lr-factor 1e-6").stderr
    expected = LogisticRegression(max_iter=1000).fit(features[:300], y[:300]).score(features[300:], y[300:])
    assert (oracle("o.onnx", x=x[300:]).argmax(1) == y[300:]).mean() > expected - 0.02


def test_measurements_of_any_size_start_as_ridge_regression():
    x, features, signal = features_and_signal(1)
    y = 2e5 + 1e4 * signal[:, 0]
    np.savez("t.npz", x=x[:300], y=y[:300])
    burnish(f"{TRAIN} --steps 1 --lr-factor 1e-6")
    expected = np.std(Ridge().fit(features[:300], y[:300]).predict(features[300:]) - y[300:])
    assert np.sqrt(np.mean((oracle("o.onnx", x=x[300:])[:, 0] - y[300:]) ** 2)) < 1.05 * expected


def test_a_given_rate_starts_from_random_weights():
    x, _, signal = features_and_signal(1)
    np.savez("t.npz", x=x, y=signal.argmax(1))
    assert "first fitted" not in burnish(f"{TRAIN} --lr 1e-3 --log log.jsonl").stderr
    assert logged_losses()[0] > 1.5


def test_replicas_and_a_resumed_run_have_the_same_start():
    x, _, signal = features_and_signal(1)
    np.savez("t.npz", x=x, y=signal.argmax(1))
    burnish(f"{TRAIN} --epochs 2 --threads 1 --log log.jsonl")
    whole = Path("o.onnx").read_bytes()
    burnish(f"{TRAIN} --threads 1 --epochs 2 --checkpoint-dir run")
    max(Path("run").glob("step-*")).unlink()
    assert "first fitted" not in burnish(f"{TRAIN} --threads 1 --epochs 2 --checkpoint-dir run --resume").stderr
    assert Path("o.onnx").read_bytes() == whole
    burnish(f"{TRAIN} --strategy mirrored --devices cpu:0,cpu:1 --epochs 2 --log two.jsonl")
    assert logged_losses("two.jsonl")[:10] == pytest.approx(logged_losses()[:10], rel=0.02)
