"""Files from scikit-learn and TensorFlow, and files over 2 GB."""

import os
import warnings

import numpy as np
import pytest
import skl2onnx
import torch
from cli_support import burnish, rejects, save_model
from sklearn import linear_model, metrics, neural_network, pipeline, preprocessing
from tuning_support import agrees, inspect, score, session

import onnx
from onnx import helper, numpy_helper

CLASSIFIERS = {
    "logistic": linear_model.LogisticRegression,
    "scaled": lambda: pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "mlp": lambda: neural_network.MLPClassifier((8,), max_iter=30, random_state=0),
    "sgd": lambda: linear_model.SGDClassifier(loss="log_loss", alpha=1, random_state=0),
}


def fitted(estimator, x, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        onnx.save(skl2onnx.to_onnx(estimator.fit(x, y), x[:1]), "model.onnx")
    return estimator


@pytest.mark.parametrize("labels", [[0, 1], [3, 5, 9], ["no", "yes"], ["a", "b", "c"]], ids=str)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_scikit_learn_classifier_is_retrained(kind, labels):
    x = np.random.default_rng(0).standard_normal((90, 6)).astype(np.float32)
    old, new = np.array(labels)[x[:, : len(labels)].argmax(1)], np.array(labels)[x[:, -len(labels) :].argmax(1)]
    estimator = fitted(CLASSIFIERS[kind](), x, old)
    with open("data.csv", "w") as file:
        file.write(
            "a,b,c,d,e,f,label\n"
            + "".join(",".join(map(str, [*row, label])) + "\n" for row, label in zip(x, new, strict=True))
        )
    expected = metrics.log_loss(new, estimator.predict_proba(x))
    assert score("model.onnx", "data.csv")["loss"] == pytest.approx(expected, rel=1e-4)
    burnish("train model.onnx --data data.csv --lr 0.05 --epochs 40 --out tuned.onnx")
    probabilities = agrees("tuned.onnx", X=x)["output_probability"]
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-4)
    assert (
        (session("tuned.onnx").run(None, {"X": x})[0] == new).mean()
        == score("tuned.onnx", "data.csv")["accuracy"]
        > 0.9
    )


@pytest.mark.parametrize(
    "estimator",
    [linear_model.Ridge(), neural_network.MLPRegressor(hidden_layer_sizes=(8,), max_iter=5, random_state=0)],
)
def test_a_scikit_learn_regressor_is_retrained(estimator):
    x = np.random.default_rng(0).standard_normal((64, 3)).astype(np.float32)
    fitted(estimator, x, x[:, 0])
    np.savez("data.npz", X=x, y=x[:, 1] + 2)
    burnish("train model.onnx --data data.npz --lr 0.05 --epochs 100 --out tuned.onnx")
    assert metrics.r2_score(x[:, 1] + 2, agrees("tuned.onnx", X=x)["variable"]) > 0.99


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
@pytest.mark.parametrize("classifies", [False, True])
def test_the_gradients_of_a_linear_pipeline_follow_pytorch(norm, classifies):
    x = np.random.default_rng(0).uniform(1, 2, (12, 4)).astype(np.float32)
    y = np.arange(12) % 3
    scaler = preprocessing.StandardScaler(with_mean=False)
    linear = linear_model.LogisticRegression() if classifies else linear_model.Ridge(1e-3)
    fitted(pipeline.make_pipeline(scaler, preprocessing.Normalizer(norm), linear), x, y)
    agrees("model.onnx", X=x)
    np.savez("data.npz", X=x, y=y)
    names = ["X", *(weight["name"] for weight in inspect("model.onnx")["weights"])]
    loss = "cross-entropy" if classifies else "l1"
    burnish(f"grad model.onnx --data data.npz --loss {loss} --wrt {','.join(names)} --out gradients.npz")

    given = (x, np.atleast_2d(linear.coef_), np.atleast_1d(linear.intercept_))
    inputs, w, b = leaves = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in given]
    order = {"l1": 1, "l2": 2, "max": np.inf}[norm]
    scores = torch.nn.functional.normalize(inputs / torch.tensor(scaler.scale_), order) @ w.T + b
    target = torch.tensor(y)
    total = torch.nn.functional.cross_entropy(scores, target) if classifies else (scores[:, 0] - target).abs().mean()
    for name, expected in zip(names, torch.autograd.grad(total, leaves), strict=True):
        np.testing.assert_allclose(np.load("gradients.npz")[name].ravel(), expected.ravel(), atol=1e-5)


def test_a_scikit_learn_model_keeps_its_classes():
    x = np.eye(3, dtype=np.float32)
    fitted(linear_model.LogisticRegression(), x, [0, 1, 2])
    np.savez("data.npz", X=x, y=[0, 1, 1])
    rejects("train model.onnx --data data.npz --classes 2 --out bad.onnx", "model.onnx", "keeps its own classes")


def test_a_file_in_the_form_of_a_tensorflow_export_trains():
    """tf2onnx keeps NHWC inputs, transposes around each convolution, and names tensors after TensorFlow's nodes."""
    rng = np.random.default_rng(0)
    conv, dense = "StatefulPartitionedCall/model/conv2d", "StatefulPartitionedCall/model/dense"
    shapes = {
        f"{conv}/Conv2D/ReadVariableOp:0": (4, 3, 3, 3),
        f"{dense}/MatMul/ReadVariableOp:0": (36, 5),
        "const_fold_opt__7": (5,),
    }
    weights = {name: 0.2 * rng.standard_normal(shape).astype(np.float32) for name, shape in shapes.items()}
    filters, matrix, bias = weights
    nodes = [
        helper.make_node("Transpose", ["input:0"], ["t:0"], f"{conv}/BiasAdd__6", perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["t:0", filters], ["c:0"], f"{conv}/BiasAdd", strides=[2, 2]),
        helper.make_node("Relu", ["c:0"], ["r:0"], f"{conv}/Relu"),
        helper.make_node("Transpose", ["r:0"], ["u:0"], f"{conv}/BiasAdd__8", perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", ["u:0", "shape__9"], ["f:0"], "StatefulPartitionedCall/model/flatten/Reshape"),
        helper.make_node("MatMul", ["f:0", matrix], ["m:0"], f"{dense}/MatMul"),
        helper.make_node("Add", ["m:0", bias], ["a:0"], f"{dense}/BiasAdd"),
        helper.make_node("Softmax", ["a:0"], ["Identity:0"], f"{dense}/Softmax"),
    ]
    ports = [
        [helper.make_tensor_value_info(name, 1, ["unk__1", *shape])]
        for name, shape in (("input:0", (8, 8, 3)), ("Identity:0", (5,)))
    ]
    stored = [
        numpy_helper.from_array(array, name) for name, array in {**weights, "shape__9": np.array([-1, 36])}.items()
    ]
    graph = helper.make_graph(nodes, "tf2onnx", *ports, stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), "model.onnx")
    x = rng.standard_normal((30, 8, 8, 3)).astype(np.float32)
    np.savez("data.npz", **{"input:0": x, "y": np.arange(30) % 2})
    assert "StatefulPartitionedCall.model.dense.bias" in {
        weight["alias"] for weight in inspect("model.onnx")["weights"]
    }
    burnish("train model.onnx --data data.npz --classes 2 --freeze *conv2d* --lr 0.05 --epochs 60 --out tuned.onnx")
    assert agrees("tuned.onnx", **{"input:0": x})["Identity:0"].shape == (30, 2)
    assert score("tuned.onnx", "data.npz")["accuracy"] > 0.9


def test_a_file_over_2_gb_is_saved_with_a_side_file_of_its_own():
    rows, width = 2**25 + 1000, 16
    rng = np.random.default_rng(0)
    head, last_rows = (rng.standard_normal(shape).astype(np.float32) for shape in ((width, 2), (8, width)))
    save_model(
        "model.onnx", "(int64[N] x) => (float[N,2] out) { h = Gather(table, x) out = MatMul(h, head) }", {"head": head}
    )
    with open("weights.bin", "wb") as file:  # mostly a hole
        file.seek((rows - 8) * width * 4)
        file.write(last_rows.tobytes())
    model = onnx.load("model.onnx")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, width], data_location=1)
    table.external_data.add(key="location", value="weights.bin")
    onnx.save(model, "model.onnx")
    x = np.arange(rows - 8, rows)
    np.savez("data.npz", x=x, y=x % 2)
    try:
        burnish("train model.onnx --data data.npz --train-only head --lr 0.1 --steps 40 --out tuned.onnx")
        os.remove("weights.bin")
        assert os.path.getsize("tuned.onnx.data") > 2**31
        assert (agrees("tuned.onnx", x=x)["out"].argmax(1) == x % 2).all()
    finally:
        for name in {"tuned.onnx.data", "weights.bin"} & set(os.listdir()):
            os.remove(name)
