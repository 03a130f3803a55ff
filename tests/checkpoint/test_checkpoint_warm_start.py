"""--init-from and --map, and the same from Python. warm_start_test.cpp has every form of map."""

import burnish as package
import numpy as np
import pytest
import safetensors.numpy
from cli_support import ROOT, burnish, oracle, rejects, save_model, weights_of
from runs import TRAIN, make_weights, save_data, save_net

OTHER = make_weights(5)


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_net()
    save_data()


def assert_weights(found, expected):
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array)


@pytest.mark.parametrize("source", ["other.safetensors", "other.npz", "other.onnx"])
def test_equal_names_load_and_the_rest_is_listed(source):
    given = {name: array for name, array in OTHER.items() if name != "b1"} | {"surplus": OTHER["b1"]}
    safetensors.numpy.save_file(given, "other.safetensors")
    np.savez("other.npz", **given)
    save_model("other.onnx", "(float[N] x) => (float[N] y) { y = Relu(x) }", given)
    printed = burnish(f"{TRAIN} --init-from {source} --steps 0 --out out.onnx").stderr
    assert_weights(weights_of("out.onnx"), OTHER | {"b1": make_weights()["b1"]})
    for line in ["loaded (4): filters, bias, w1, w2", "not loaded (1): b1", "unused in the checkpoint (1): surplus"]:
        assert line in printed


def test_our_own_checkpoint_gives_its_weights_and_no_state():
    burnish(f"{TRAIN} --steps 3 --checkpoint-dir run --out first.onnx")
    assert "unused" not in burnish(f"{TRAIN} --init-from run --steps 2 --out warm.onnx").stderr
    burnish("train first.onnx --data data.npz --steps 2 --out plain.onnx")
    assert_weights(weights_of("warm.onnx"), weights_of("plain.onnx"))


def test_a_keras_layout_is_permuted_into_onnx():
    source = ROOT.parent / "shared/checkpoints/objects"
    if not source.exists():
        pytest.skip(f"{source} is missing")
    zeros = {"filters": (4, 2, 3, 3), "bias": (4,), "head.kernel": (4, 5), "head.bias": (5,)}
    graph = """(float[N,2,3,3] x) => (float[N,5] y) {
        c = Conv(x, filters, bias) f = Flatten(c) y = Gemm(f, "head.kernel", "head.bias") }"""
    save_model("keras.onnx", graph, {name: np.full(shape, 0.5, np.float32) for name, shape in zeros.items()})
    x = np.random.default_rng(0).standard_normal((3, 2, 3, 3)).astype(np.float32)
    np.savez("keras.npz", x=x, y=np.arange(3))
    entries = "--map net/layers/0/kernel=filters@3,2,0,1 --map net/layers/0/bias=bias --map net/layers/1/=head."
    burnish(f"train keras.onnx --data keras.npz --init-from {source} {entries} --steps 0 --out out.onnx")
    saved = {key.split("/.")[0].removeprefix("net/layers/"): array for key, array in np.load(f"{source}.npz").items()}
    features = np.einsum("nchw,hwco->no", x, saved["0/kernel"]) + saved["0/bias"]
    np.testing.assert_allclose(oracle("out.onnx", x=x), features @ saved["1/kernel"] + saved["1/bias"], atol=1e-4)


def test_statistics_load_by_name_but_constants_do_not():
    graph = """(float[N,4] x) => (float[A,B] y) {
        n = BatchNormalization(x, scale, shift, mean, variance) y = Reshape(n, val_0) }"""
    for name, value, shape in [("a", 2, [-1, 4]), ("b", 3, [-1, 2])]:
        floats = {key: np.full(4, value, np.float32) for key in ["scale", "shift", "mean", "variance"]}
        save_model(f"{name}.onnx", graph, floats | {"val_0": np.array(shape)})
    model = package.load("a.onnx")
    assert sorted(package.init_from_checkpoint(model, "b.onnx").loaded) == sorted(floats)
    assert_weights(model.weights(), floats | {"val_0": np.array([-1, 4])})
    package.init_from_checkpoint(model, "b.onnx", {"val_0": "val_0"})
    assert model.run({"x": np.ones((1, 4), np.float32)})["y"].shape == (2, 2)


def test_all_mismatches_are_listed_at_once():
    np.savez("other.npz", **OTHER | {"w1": OTHER["w1"].T, "bias": OTHER["bias"].astype(np.float16)})
    start = f"{TRAIN} --out out.onnx --init-from other.npz"
    rejects(start, "'w1' is float32[64,12], but 'w1' is float32[12,64]", "'bias' is float16[4]", "--float32")
    rejects(f"{start} --map w2=w3 --map old/=new/", "the model has no 'w3'", "old/=new/: this matches nothing")
    rejects(f"{start} --map w2", "FROM=TO")
    rejects(f"{TRAIN} --out out.onnx --map a=b", "--init-from")


@pytest.mark.parametrize("entries", [[("old.w1", "w1", (1, 0))], "old.w1=w1@1,0", [("old.w1", ["w1"], [1, 0])]])
def test_python_takes_maps_in_several_forms(entries):
    np.savez("other.npz", **{"old.w1": OTHER["w1"].T})
    model = package.load("net.onnx")
    assert package.init_from_checkpoint(model, "other.npz", entries).loaded == {"w1": "old.w1"}
    assert_weights(model.weights(), make_weights() | {"w1": OTHER["w1"]})
    model = package.load("net.onnx")
    model.train("data.npz", steps=0, init_from="other.npz", map=entries)
    assert_weights(model.weights(), {"w1": OTHER["w1"]})
    with pytest.raises(package.InputError, match="no map entry"):
        package.init_from_checkpoint(model, "other.npz", [("alone",)])
