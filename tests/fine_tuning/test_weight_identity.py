"""Weights that exporters hide, rename, merge or part, and batch norms."""

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from torch import nn
from torch.nn import functional
from tuning_support import agrees, descent, export, function, inspect, pictures, score, sgd_losses

import onnx


def changed(before="model.onnx", after="tuned.onnx"):
    old, new = weights_of(before), weights_of(after)
    return {name for name in old if not np.array_equal(old[name], new[name])}


@pytest.mark.parametrize("exporter", ["torchscript", "inputs", "dynamo"])
def test_anonymous_weights_go_by_their_layers(exporter):
    x = torch.randn(8, 5, 4)
    np.savez("data.npz", x=x, y=torch.randn(8, 5, 2))
    blocks = nn.Sequential(nn.Linear(4, 6, bias=False), nn.Tanh(), nn.Linear(6, 6))
    model = function(lambda self, x: self.last(self.blocks(x)), blocks=blocks, last=nn.Linear(6, 2))
    if exporter == "dynamo":
        torch.onnx.export(model.eval(), (x,), "model.onnx", input_names=["x"], external_data=False, verbose=False)
    else:
        export(model, "model.onnx", x, keep_initializers_as_inputs=exporter == "inputs")
    names = {weight["alias"] or weight["name"]: weight["name"] for weight in inspect("model.onnx")["weights"]}
    assert set(names) == set(dict(model.named_parameters()))
    assert names["last.weight"] != "last.weight"
    burnish("train model.onnx --data data.npz --train-only blocks.* --freeze blocks.2.weight --out tuned.onnx")
    assert changed() == {names["blocks.0.weight"], "blocks.2.bias"}
    agrees("tuned.onnx", x=x.numpy())
    rejects("train model.onnx --data data.npz --freeze block.* --out bad.onnx", "'block.*' matches no weight")


def test_weights_in_constant_nodes_and_branches_train():
    save_model(
        "model.onnx",
        """(float[N,2] x) => (float[N,2] out) {
            c = Constant<value = float[2,2] {0.5, -1, 2, 0.25}>()
            [first] h = MatMul(x, c)
            yes = Constant<value = bool {1}>()
            out = If(yes) <
                then_branch = a () => (float[N,2] p) <float[2,2] v = {1, 2, -1, 0.5}> { [inner] p = MatMul(h, v) },
                else_branch = b () => (float[N,2] q) <float[2,2] u = {3, 1, -2, 0.5}> { [other] q = MatMul(h, u) }>
        }""",
    )
    x = np.random.default_rng(0).standard_normal((16, 2)).astype(np.float32)
    np.savez("data.npz", x=x, y=x)
    assert {weight["alias"] for weight in inspect("model.onnx")["weights"]} == {
        "first.weight",
        "inner.weight",
        "other.weight",
    }
    assert "reaches 'other.weight'" in burnish("train model.onnx --data data.npz --out tuned.onnx").stderr
    for alias in ("first.weight", "inner.weight"):
        burnish(f"train model.onnx --data data.npz --train-only {alias} --lr 0.05 --epochs 30 --out tuned.onnx")
        assert score("tuned.onnx", "data.npz")["loss"] < 0.5 * score("model.onnx", "data.npz")["loss"]
        agrees("tuned.onnx", x=x)


def without_identities(path):
    """What graph optimisers leave: every layer reads the one merged weight."""
    model = onnx.load(path)
    sources = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "Identity"}
    nodes = [node for node in model.graph.node if node.op_type != "Identity"]
    for node in nodes:
        node.input[:] = [sources.get(name, name) for name in node.input]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    onnx.save(model, path)


@pytest.mark.parametrize("simplified", [False, True])
def test_merged_constants_are_split_and_true_sharing_stays(simplified):
    def forward(self, x):
        return self.b(self.n2(self.a(self.a(self.n1(x)).tanh())))

    model = function(forward, n1=nn.LayerNorm(4), n2=nn.LayerNorm(4), a=nn.Linear(4, 4), b=nn.Linear(4, 4))
    nn.init.zeros_(model.a.bias), nn.init.zeros_(model.b.bias)
    x, y = torch.randn(16, 4), torch.randn(16, 4)
    np.savez("data.npz", x=x, y=y)
    export(model, "model.onnx", x)
    assert len(weights_of("model.onnx")) == 4
    if simplified:
        without_identities("model.onnx")
    assert "adds 4 to the file" in burnish(f"train model.onnx --data data.npz {descent(4, 0.05)}").stderr
    expected = sgd_losses(model, lambda: functional.mse_loss(model(x), y), 4, 0.05)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)
    np.testing.assert_allclose(agrees("tuned.onnx", x=x.numpy())["out"], model(x).detach(), atol=1e-5)


def test_a_parted_embedding_is_pointed_out_and_can_be_tied():
    model = function(lambda self, x: self.table(x).tanh() @ self.table.weight.T, table=nn.Embedding(11, 4))
    x, y = torch.randint(0, 11, (9, 5)), torch.randint(0, 11, (9, 5))
    np.savez("data.npz", x=x, y=y)
    export(model, "model.onnx", x)
    assert "unless --tie" in burnish("train model.onnx --data data.npz --out tuned.onnx").stderr
    burnish(f"train model.onnx --data data.npz --tie {descent(3, 0.5)}")
    expected = sgd_losses(model, lambda: functional.cross_entropy(model(x).transpose(1, 2), y), 3, 0.5)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)
    table, twin = weights_of("tuned.onnx").values()
    assert np.array_equal(table.T, twin)
    np.testing.assert_allclose(agrees("tuned.onnx", x=x.numpy())["out"], model(x).detach(), atol=1e-5)


@pytest.mark.parametrize("mode", ["frozen", "update"])
@pytest.mark.parametrize("fresh", [False, True])
def test_batch_norm_statistics_follow_pytorch(mode, fresh):
    """A fresh norm's scale is merged with its variance, and its bias with its mean."""
    x, y = pictures()
    norm = nn.BatchNorm2d(4)
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), norm, nn.Flatten(), nn.Linear(144, 3))
    for tensor in () if fresh else (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    export(model, "model.onnx", x)
    options = f"--batch-norm {mode} --clip 1e6 --validate data.npz {descent(3, 0.01)}"
    result = burnish(f"train model.onnx --data data.npz {options}")
    assert ("stay frozen" in result.stderr) == (mode == "frozen")
    model.train(mode == "update")
    expected = sgd_losses(model, lambda: functional.cross_entropy(model(x), y), 3, 0.01)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-4)
    logits = model.eval()(x).detach()
    np.testing.assert_allclose(agrees("tuned.onnx", x=x.numpy())["out"], logits, atol=1e-4)
    assert (
        f"{functional.cross_entropy(logits, y):.3f}"[:-1] in result.stdout.rpartition("validation")[2].splitlines()[0]
    )


def test_the_default_rate_improves_a_deep_trained_model_that_the_usual_rate_harms():
    x = torch.randn(512, 16)
    y = torch.sin(x @ torch.randn(16, 4) / 4)
    layers = [layer for _ in range(11) for layer in (nn.Linear(128, 128), nn.ReLU())]
    model = nn.Sequential(nn.Linear(16, 128), *layers, nn.Linear(128, 4))
    for layer in layers[::2]:
        nn.init.kaiming_normal_(layer.weight)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(60):
        optimizer.zero_grad()
        functional.mse_loss(model(x), y).backward()
        optimizer.step()
    np.savez("data.npz", x=x, y=y)
    export(model, "model.onnx", x)
    assert "taken to be pretrained" in burnish("train model.onnx --data data.npz --out default.onnx").stderr
    burnish("train model.onnx --data data.npz --lr 1e-3 --out usual.onnx")
    default, before, usual = (score(f"{name}.onnx", "data.npz")["loss"] for name in ("default", "model", "usual"))
    assert default < before < usual
