"""Where the loss is taken, and losses of the user's own."""

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from torch import nn
from torch.nn import functional
from tuning_support import agrees, descent, export, function, pictures, score, sgd_losses, small_cnn

import onnx


def one_against_the_rest(logits, y):
    return functional.binary_cross_entropy_with_logits(logits, functional.one_hot(y, 3).float())


@pytest.mark.parametrize(
    ("ending", "option", "loss"),
    [
        (nn.Softmax(1), "", functional.cross_entropy),
        (nn.LogSoftmax(1), "", functional.cross_entropy),
        (nn.Sigmoid(), "", one_against_the_rest),
        (nn.Sigmoid(), "--loss cross-entropy", functional.cross_entropy),
    ],
)
def test_the_loss_is_taken_at_the_logits_and_the_ending_stays(ending, option, loss):
    x, y = pictures()
    model = small_cnn()
    export(nn.Sequential(model, ending), "model.onnx", x)
    result = burnish(f"train model.onnx --data data.npz {option} {descent(3, 0.5)}")
    assert f"ends in {type(ending).__name__}, so" in result.stderr
    np.testing.assert_allclose(logged_losses(), sgd_losses(model, lambda: loss(model(x), y), 3, 0.5), rtol=1e-5)
    assert onnx.load("tuned.onnx").graph.node == onnx.load("model.onnx").graph.node
    agrees("tuned.onnx", x=x.numpy())


def test_loss_at_picks_a_tensor_and_reports_the_weights_after_it():
    x, y = pictures()
    model = function(lambda self, x: self.after(self.cnn(x)), cnn=small_cnn(), after=nn.Linear(3, 2))
    export(model, "model.onnx", x)
    tensor = onnx.load("model.onnx").graph.node[-1].input[0]
    result = burnish(f"train model.onnx --data data.npz --loss-at {tensor} --weight-decay 0 {descent(3, 0.5)}")
    assert "reaches 'after.weight', 'after.bias', which will not change" in result.stderr
    expected = sgd_losses(model, lambda: functional.cross_entropy(model.cnn(x), y), 4, 0.5)
    np.testing.assert_allclose(logged_losses(), expected[:3], rtol=1e-5)
    assert score("tuned.onnx", "data.npz", f"--loss-at {tensor}")["loss"] == pytest.approx(expected[3], rel=1e-5)
    assert np.array_equal(weights_of("tuned.onnx")["after.weight"], weights_of("model.onnx")["after.weight"])
    agrees("tuned.onnx", x=x.numpy())
    rejects("train model.onnx --data data.npz --loss-at nothing --out bad.onnx", "'nothing'", tensor)
    rejects(f"train model.onnx --data data.npz --loss-at {tensor} --train-only after.* --out bad.onnx", "depends on no")


def focal(logits, y):
    each = -functional.log_softmax(logits, 1).gather(1, y[:, None])[:, 0]
    return (1 - torch.exp(-each)) ** 2 * each


def dice(logits, y):
    """Not a sum over samples, so slicing the batch would change it."""
    p, truth = logits.softmax(1), (y[:, None] == torch.arange(3)).float()
    return 1 - (2 * (p * truth).sum(0) / (p + truth).sum(0)).mean()


@pytest.mark.parametrize("loss", [focal, dice])
def test_a_loss_model_follows_pytorch(loss):
    x, y = pictures(64, size=32)
    model = small_cnn()
    export(model, "model.onnx", x)
    free = {"scores": {0: "batch"}, "labels": {0: "batch"}}
    export(function(lambda self, a, b: loss(a, b)), "loss.onnx", model(x), y, names=list(free), free=free)
    burnish(f"train model.onnx --data data.npz --loss-model loss.onnx --threads 2 {descent(3, 0.5)}")
    expected = sgd_losses(model, lambda: loss(model(x), y).mean(), 3, 0.5)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)
    agrees("tuned.onnx", x=x.numpy())


def test_bad_loss_models_are_refused():
    x, _ = pictures()
    export(small_cnn(), "model.onnx", x)
    train = "train model.onnx --data data.npz --out bad.onnx --loss-model"
    rejects(f"{train} model.onnx", "model.onnx", "takes two")
    save_model("wide.onnx", "(float[N,3] p, int64[N] t) => (float[3,N] loss) { loss = Transpose(p) }")
    rejects(f"{train} wide.onnx", "wide.onnx", "a row of them for each sample")
    rejects(f"{train} wide.onnx --loss mse", "more than one way")


@pytest.mark.parametrize("weights", ["0.2,1,3", "balanced"])
def test_class_weights_follow_pytorch_across_accumulated_batches(weights):
    x, y = pictures()
    y[:9] = 0
    np.savez("data.npz", x=x.numpy(), y=y.numpy())
    model = small_cnn()
    export(model, "model.onnx", x)
    options = descent(3, 0.5).replace("--batch-size 1000", "--batch-size 5 --accumulate 5")
    burnish(f"train model.onnx --data data.npz --class-weights {weights} {options}")
    given = 1 / y.bincount() if weights == "balanced" else torch.tensor([0.2, 1, 3])
    expected = sgd_losses(model, lambda: functional.cross_entropy(model(x), y, given), 3, 0.5)
    np.testing.assert_allclose(logged_losses(), expected, rtol=1e-5)
    rejects("train model.onnx --data data.npz --class-weights 1,2 --out bad.onnx", "2 class weights", "3 classes")
    rejects(
        "train model.onnx --data data.npz --class-weights 1,x,2 --out bad.onnx", "'1,x,2'", "numbers joined by commas"
    )
