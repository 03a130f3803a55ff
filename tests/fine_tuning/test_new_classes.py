"""--classes: a rebuilt last layer, or a new one."""

import json

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, rejects, weights_of
from torch import nn
from tuning_support import agrees, export, function, inspect, pictures, score, small_cnn

import onnx


def trunk():
    return small_cnn()[:4]


def by_matmul(self, x):
    return self.fc(self.trunk(x).mean((2, 3))[:, None]).reshape(-1, 10)


ENDINGS = {
    "gemm": lambda: small_cnn(10),
    "softmax": lambda: nn.Sequential(small_cnn(10), nn.Softmax(1)),
    "matmul": lambda: function(by_matmul, trunk=trunk(), fc=nn.Linear(8, 10)),
    "conv": lambda: function(
        lambda self, x: self.fc(self.trunk(x)).mean((2, 3), keepdim=True).view(-1, 10),
        trunk=trunk(),
        fc=nn.Conv2d(8, 10, 1),
    ),
    "sized_view": lambda: function(
        lambda self, x: self.fc(self.trunk(x)).mean((2, 3), keepdim=True).view(x.size(0), 10),
        trunk=trunk(),
        fc=nn.Conv2d(8, 10, 1),
    ),
    "temperature": lambda: function(lambda self, x: (self.net(x) / 0.5).softmax(1), net=small_cnn(10)),
    "features": lambda: small_cnn()[:6],
    "maps": trunk,
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("free", [True, False])
def test_a_model_learns_other_classes(ending, free):
    x, _ = pictures(48)
    export(ENDINGS[ending](), "model.onnx", x[:1], free=free)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load("model.onnx")), "model.onnx")
    result = burnish("train model.onnx --data data.npz --classes 3 --lr 0.02 --epochs 25 --out tuned.onnx")
    assert ("is added on" if ending in ("features", "maps") else "had 10 outputs") in result.stderr
    (scores,) = agrees("tuned.onnx", x=x[: 48 if free else 1].numpy()).values()
    assert scores.shape[1:] == (3,)
    assert score("tuned.onnx", "data.npz")["accuracy"] > 0.9


ONE_SCORE = {
    "kept": lambda score: score,
    "squeeze": lambda score: score.squeeze(),
    "squeeze_last": lambda score: score.squeeze(-1),
    "view": lambda score: score.view(-1),
    "flatten": lambda score: score.flatten(),
    "sigmoid": lambda score: score.squeeze(1).sigmoid(),
}


@pytest.mark.parametrize("ending", ONE_SCORE)
@pytest.mark.parametrize("free", [True, False])
def test_a_model_with_one_score_gets_an_axis_for_its_classes(ending, free):
    x, _ = pictures(48)
    model = function(lambda self, x: ONE_SCORE[ending](self.net(x)), net=small_cnn(1))
    export(model, "model.onnx", x[: 2 if free else 1], free=free)
    burnish("train model.onnx --data data.npz --classes 3 --lr 0.02 --epochs 25 --out tuned.onnx")
    (scores,) = agrees("tuned.onnx", x=x[: 48 if free else 1].numpy()).values()
    assert scores.shape == (48 if free else 1, 3)
    assert score("tuned.onnx", "data.npz")["accuracy"] > 0.9


@pytest.mark.parametrize("ending", [lambda scores: scores.mean((1, 2, 3)), torch.squeeze], ids=["mean", "map"])
def test_a_score_whose_axis_cannot_be_restored_is_refused(ending):
    x, _ = pictures()
    export(function(lambda self, x: ending(self.fc(x)), fc=nn.Conv2d(3, 1, 1)), "model.onnx", x, free=False)
    rejects("train model.onnx --data data.npz --classes 3 --out tuned.onnx", "model.onnx", "no axis for classes")


def test_an_encoder_gets_a_head_that_ignores_padding():
    def forward(self, ids, mask):
        return self.norm(self.table(ids)) + 0 * mask[..., None]

    ids = torch.randint(1, 20, (40, 6))
    mask = (torch.arange(6) < torch.randint(2, 7, (40, 1))).long()
    free = {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask", "out")}
    encoder = function(forward, table=nn.Embedding(20, 8), norm=nn.LayerNorm(8))
    for opset in (11, 18):
        export(encoder, "model.onnx", ids, mask, names=list(free)[:2], free=free, opset_version=opset)
        np.savez("data.npz", input_ids=ids, attention_mask=mask, label=ids[:, 0] % 2)
        assert "not padding" in burnish("train model.onnx --data data.npz --classes 2 --out tuned.onnx").stderr
        logits = agrees("tuned.onnx", input_ids=ids.numpy(), attention_mask=mask.numpy())["logits"]
        other = agrees("tuned.onnx", input_ids=(ids * mask).numpy(), attention_mask=mask.numpy())["logits"]
        np.testing.assert_allclose(logits, other, atol=1e-6)


def test_class_names_go_into_the_file_and_number_later_data():
    def write(path, rows):
        with open(path, "w", encoding="utf-8") as file:
            file.write("a,b,label\n" + "".join(f"{a},{b},{label}\n" for a, b, label in rows))

    rows = [(1, 0, "pear"), (0, 1, "äpple"), (-1, -1, "fig")] * 8
    write("fruit.csv", rows)
    write("pears.csv", rows[::3])
    write("plums.csv", [(1, 0, "plum"), (0, 1, "fig")])
    export(nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 5)), "model.onnx", torch.zeros(1, 2))
    rejects("train model.onnx --data fruit.csv --out tuned.onnx", "--classes 3")
    burnish("train model.onnx --data fruit.csv --classes 3 --lr 0.1 --epochs 20 --out tuned.onnx")
    (entry,) = (entry for entry in onnx.load("tuned.onnx").metadata_props if entry.key == "class_names")
    assert json.loads(entry.value) == inspect("tuned.onnx")["classes"] == ["fig", "pear", "äpple"]
    assert score("tuned.onnx", "pears.csv")["accuracy"] == 1
    rejects("eval tuned.onnx --data plums.csv", "plum")
    burnish("train tuned.onnx --data plums.csv --classes 2 --out again.onnx")
    assert inspect("again.onnx")["classes"] == ["fig", "plum"]


def test_a_frozen_backbone_computes_its_features_once_and_learns_the_same(monkeypatch):
    x, _ = pictures(40)
    export(small_cnn(10), "model.onnx", x)
    monkeypatch.setenv("BURNISH_VERBOSE", "1")

    def train(epochs):
        options = f"--classes 3 --freeze * --validate data.npz --batch-size 8 --epochs {epochs} --log log.jsonl"
        errors = burnish(f"train model.onnx --data data.npz {options} --schedule constant --out tuned.onnx").stderr
        return "computed once" in errors, errors.count("(Conv)"), logged_losses()

    once, twice, often = train(1), train(2), train(6)
    assert (once[0], twice[0], often[0]) == (False, True, True)
    assert 0 < twice[1] == often[1]
    np.testing.assert_allclose(often[2][:5], once[2], rtol=1e-5)
    before, after = weights_of("model.onnx"), weights_of("tuned.onnx")
    assert [name for name in before if not np.array_equal(before[name], after[name])] == ["6.weight", "6.bias"]
    agrees("tuned.onnx", x=x.numpy())
