"""train and grad, against PyTorch."""

import json
import math
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_support import PROGRAM, burnish, logged_losses, oracle, read_log, save_model, weights_of
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional

TRAIN = "train mlp.onnx --data data.npz --out tuned.onnx --log log.jsonl"


def as_parameters(weights):
    return {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}


def mlp_logits(w, x):
    return torch.tanh(x @ w["w1"] + w["b1"]) @ w["w2"] + w["b2"]


def load_samples():
    data = np.load("data.npz")
    return torch.tensor(data["x"]), torch.tensor(data["y"])


@pytest.mark.parametrize(
    "options, optimizer, settings, clip",
    [
        ("--optimizer sgd --lr 0.1", torch.optim.SGD, {"lr": 0.1}, None),
        ("--optimizer sgd --lr 0.1 --clip 0.2", torch.optim.SGD, {"lr": 0.1}, 0.2),
        (
            "--optimizer sgd --lr 0.1 --momentum 0.9 --weight-decay 0.1",
            torch.optim.SGD,
            {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1},
            None,
        ),
        ("--optimizer adam --lr 0.01 --weight-decay 0.1", torch.optim.Adam, {"lr": 0.01, "weight_decay": 0.1}, None),
        ("--lr 0.01 --weight-decay 0.1", torch.optim.AdamW, {"lr": 0.01, "weight_decay": 0.1}, None),
        ("", torch.optim.AdamW, {"weight_decay": 0}, None),
    ],
)
def test_steps_follow_pytorch_round_the_data(mlp, options, optimizer, settings, clip):
    burnish(f"{TRAIN} --steps 6 --batch-size 16 --no-shuffle {options}")
    w = as_parameters(mlp)
    x, y = load_samples()
    groups = [{"params": [w["w1"], w["w2"]]}, {"params": [w["b1"], w["b2"]], "weight_decay": 0}]
    optimizer = optimizer(groups, **settings)
    losses = []
    for first in [0, 16, 32, 48, 0, 16]:
        optimizer.zero_grad()
        loss = functional.cross_entropy(mlp_logits(w, x[first : first + 16]), y[first : first + 16])
        loss.backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(w.values(), clip)
        optimizer.step()
        losses.append(loss.item())
    assert [(entry["step"], entry["epoch"]) for entry in read_log()] == [(1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (6, 2)]
    assert_allclose(logged_losses(), losses, rtol=1e-5)
    for name, tuned in weights_of("tuned.onnx").items():
        assert_allclose(tuned, w[name].detach(), atol=1e-5)


def test_validation_scores_are_those_of_the_files_before_and_after(mlp):
    result = burnish(f"{TRAIN} --validate data.npz --epochs 20 --lr 0.03")
    data = np.load("data.npz")
    before, after = (100 * (oracle(f, x=data["x"]).argmax(1) == data["y"]).mean() for f in ["mlp.onnx", "tuned.onnx"])
    scores = [float(score) for score in re.findall(r"^validation .*accuracy ([\d.]+)%", result.stdout, re.M)]
    assert (len(scores), scores[0], scores[-1]) == (21, pytest.approx(before), pytest.approx(after))
    assert after >= 90 > before
    for phrase in ["83 parameters", "of memory", "samples/s", "left"]:
        assert phrase in result.stderr
    assert "\r" not in result.stderr and "\x1b" not in result.stderr


def test_no_steps_give_the_weights_back_bit_for_bit(cnn):
    burnish("train cnn.onnx --data images.npz --out tuned.onnx --steps 0")
    assert {name: w.tobytes() for name, w in weights_of("tuned.onnx").items()} == {
        name: w.tobytes() for name, w in cnn.items()
    }


def test_the_seed_decides_the_bits(mlp):
    def tuned(options):
        burnish(f"{TRAIN} --epochs 2 --batch-size 8 {options}")
        return Path("tuned.onnx").read_bytes()

    assert tuned("--seed 1") == tuned("--seed 1")
    assert len({tuned("--seed 1"), tuned("--seed 2"), tuned("--no-shuffle")}) == 3


def test_each_epoch_sees_every_sample_once_in_a_new_order(mlp):
    burnish(f"{TRAIN} --epochs 2 --batch-size 1 --lr 0")
    first, second = np.reshape(logged_losses(), (2, 50))
    x, y = load_samples()
    expected = functional.cross_entropy(mlp_logits(as_parameters(mlp), x), y, reduction="none").detach()
    assert_allclose(sorted(first), sorted(expected), rtol=1e-5)
    assert_array_equal(sorted(first), sorted(second))
    assert list(first) != list(second)


def test_accumulation_equals_one_large_batch_even_with_ignored_labels(mlp):
    data = dict(np.load("data.npz"))
    data["y"][:5] = -100
    np.savez("data.npz", **data)
    burnish(f"{TRAIN} --epochs 2 --no-shuffle --lr 0.05 --batch-size 21")
    whole = logged_losses()
    burnish(f"{TRAIN} --epochs 2 --no-shuffle --lr 0.05 --batch-size 7 --accumulate 3")
    assert len(whole) == 6
    assert_allclose(logged_losses(), whole, rtol=1e-5)


def test_a_model_with_its_batch_fixed_at_one_trains_like_a_free_one(mlp):
    burnish(f"{TRAIN} --batch-size 16")
    free = logged_losses()
    save_model(
        "mlp.onnx",
        """(float[1,6] x) => (float[1,3] logits) {
            row = Reshape(x, shape)
            a = Gemm(row, w1, b1)
            h = Tanh(a)
            logits = Gemm(h, w2, b2) }""",
        {**mlp, "shape": np.array([1, 6])},
    )
    assert "fixed at 1" in burnish(f"{TRAIN} --batch-size 16").stderr
    assert_allclose(logged_losses(), free, rtol=1e-5)


@pytest.mark.parametrize(
    "schedule, curve",
    [("constant", lambda t: 1), ("linear", lambda t: 1 - t), ("cosine", lambda t: (1 + math.cos(math.pi * t)) / 2)],
)
def test_schedules_rise_and_then_follow_their_curve(mlp, schedule, curve):
    burnish(f"{TRAIN} --steps 6 --warmup 2 --lr 0.5 --schedule {schedule}")
    assert_allclose([entry["lr"] for entry in read_log()], [0.25, 0.5] + [0.5 * curve(i / 4) for i in range(4)])


@pytest.mark.parametrize(
    "options, changed",
    [
        ("--freeze w*", {"b1", "b2"}),
        ("--train-only *2", {"w2", "b2"}),
        ("--train-only w1 --train-only b? --freeze b2", {"w1", "b1"}),
    ],
)
def test_only_the_chosen_weights_change(mlp, options, changed):
    burnish(f"{TRAIN} --weight-decay 0.1 {options}")
    assert {name for name, w in weights_of("tuned.onnx").items() if not np.array_equal(w, mlp[name])} == changed


def test_nan_in_the_data_is_found_before_the_first_step(mlp):
    data = dict(np.load("data.npz"))
    data["x"][25, 2] = np.nan
    np.savez("data.npz", **data)
    assert "row 25" in burnish(f"{TRAIN} --batch-size 10 --no-shuffle", status=2).stderr
    assert sorted(os.listdir()) == ["data.npz", "mlp.onnx"]


def test_a_last_update_that_overflows_writes_no_model(line, rng):
    np.savez("data.npz", x=rng.standard_normal((4, 6)) * 1e10, y=rng.standard_normal(4))
    result = burnish("train line.onnx --data data.npz --out tuned.onnx --optimizer sgd --lr 1e30 --steps 1", status=1)
    assert "'w'" in result.stderr and not Path("tuned.onnx").exists()


def test_an_interrupt_ends_the_step_and_saves(mlp):
    command = [PROGRAM, *f"{TRAIN} --steps 2000000000".split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert any("of memory" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 130
    burnish(f"train mlp.onnx --data data.npz --out same.onnx --steps {len(read_log())}")
    assert Path("tuned.onnx").read_bytes() == Path("same.onnx").read_bytes()


def test_a_terminal_gets_a_bar(mlp):
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, *TRAIN.split()], stderr=theirs, check=True, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"left" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert re.search(rb"\r\[#+\.*\] epoch 1/1  step \d/2  loss", shown)


@pytest.mark.parametrize("options", ["", "--batch-size 16"])
@pytest.mark.parametrize("loss", ["", "--loss cross-entropy"])
def test_grad_matches_pytorch(mlp, loss, options):
    burnish(f"grad mlp.onnx --data data.npz --wrt x,w1,b2 --out g.npz {loss} {options}")
    w = as_parameters(mlp)
    x, y = load_samples()
    logits = mlp_logits(w, x.requires_grad_())
    (functional.cross_entropy(logits, y) if loss else logits.sum()).backward()
    gradients = np.load("g.npz")
    assert sorted(gradients) == ["b2", "w1", "x"]
    for name, tensor in [("x", x), ("w1", w["w1"]), ("b2", w["b2"])]:
        assert_allclose(gradients[name], tensor.grad, atol=1e-5 * tensor.grad.abs().max().item())


def draw_targets(kind, rng, shape):
    draws = {
        "labels": lambda: rng.integers(0, shape[1], shape[:1] + shape[2:]),
        "last labels": lambda: rng.integers(0, shape[-1], shape[:-1]),
        "ignored labels": lambda: rng.choice([-100, 0, 1, 2], shape[:1]),
        "distributions": lambda: rng.dirichlet(np.ones(shape[1]), shape[0]).astype(np.float32),
        "numbers": lambda: rng.standard_normal(shape, np.float32),
        "shares": lambda: rng.random(shape, np.float32),
        "flags": lambda: rng.integers(0, 2, shape).astype(np.float32),
        "signs": lambda: rng.choice([-1, 1], shape).astype(np.float32),
    }
    return draws[kind]()


def multi_label_margin(x, flags):
    lists = [row.nonzero()[:, 0].tolist() + [-1] * int((row == 0).sum()) for row in flags]
    return functional.multilabel_margin_loss(x, torch.tensor(lists))


@pytest.mark.parametrize(
    "loss, ending, shape, kind, expected",
    [
        ("", "Identity", (6, 4), "ignored labels", functional.cross_entropy),
        ("", "Identity", (6, 4), "distributions", functional.cross_entropy),
        ("", "Identity", (6, 4, 2, 3), "labels", functional.cross_entropy),
        ("", "Identity", (6, 5, 4), "last labels", lambda x, y: functional.cross_entropy(x.transpose(1, 2), y)),
        ("", "Softmax", (6, 4), "labels", functional.cross_entropy),
        ("", "Softmax<axis=1>", (6, 4, 3), "labels", functional.cross_entropy),
        ("", "LogSoftmax", (6, 4), "labels", functional.cross_entropy),
        ("", "Identity", (6, 4), "numbers", functional.mse_loss),
        ("", "Identity", (6, 1), "flags", functional.binary_cross_entropy_with_logits),
        ("nll", "Identity", (6, 4), "labels", functional.nll_loss),
        ("l1", "Identity", (6, 4), "numbers", functional.l1_loss),
        ("huber", "Identity", (6, 4), "numbers", functional.huber_loss),
        ("smooth-l1", "Identity", (6, 4), "numbers", functional.smooth_l1_loss),
        ("bce", "Sigmoid", (6, 4), "shares", functional.binary_cross_entropy_with_logits),
        ("bce", "Softmax", (6, 4), "shares", lambda x, y: functional.binary_cross_entropy(x.softmax(1), y)),
        ("kl-div", "Identity", (6, 4), "shares", lambda x, y: functional.kl_div(x, y, reduction="none").mean()),
        ("margin", "Identity", (6, 4), "signs", lambda x, y: (1 - x * y).clamp(min=0).mean()),
        ("soft-margin", "Identity", (6, 4), "signs", functional.soft_margin_loss),
        ("multi-label-margin", "Identity", (6, 4), "flags", multi_label_margin),
    ],
)
def test_losses_and_their_gradients_match_pytorch(rng, loss, ending, shape, kind, expected):
    port = "float[N," + ",".join(map(str, shape[1:])) + "]"
    save_model("end.onnx", f"({port} x) => ({port} out) {{ out = {ending}(x) }}")
    x, y = rng.standard_normal(shape, np.float32), draw_targets(kind, rng, shape)
    np.savez("data.npz", x=x, y=y)
    scores = torch.tensor(x, requires_grad=True)
    value = expected(scores, torch.tensor(y))
    value.backward()
    result = burnish(f"eval end.onnx --data data.npz --json --batch-size 4 {loss and '--loss'} {loss}")
    assert json.loads(result.stdout)["loss"] == pytest.approx(value.item(), 1e-5)
    loss = loss or re.search(r"the loss is (\S+),", result.stderr)[1]
    burnish(f"grad end.onnx --data data.npz --wrt x --loss {loss} --out g.npz")
    assert_allclose(np.load("g.npz")["x"], scores.grad, atol=1e-6)


def test_label_smoothing_changes_the_training_loss_but_not_the_validation_score(mlp):
    result = burnish(f"{TRAIN} --batch-size 50 --label-smoothing 0.3 --validate data.npz")
    x, y = load_samples()
    logits = mlp_logits(as_parameters(mlp), x).detach()
    assert logged_losses() == [pytest.approx(functional.cross_entropy(logits, y, label_smoothing=0.3).item(), 1e-5)]
    assert f"before training: loss {functional.cross_entropy(logits, y):#.4g}," in result.stdout


def test_held_out_rows_are_never_trained_on(mlp):
    result = burnish(f"{TRAIN} --validate 0.2 --batch-size 1 --lr 0 --epochs 2")
    x, y = load_samples()
    each = functional.cross_entropy(mlp_logits(as_parameters(mlp), x), y, reduction="none").detach().numpy()
    trained = np.isclose(each[:, None], logged_losses(), rtol=1e-5).any(1)
    assert (len(read_log()), trained.sum()) == (80, 40)
    assert not trained[:40].all() and not trained[10:].all()
    assert f"before training: loss {each[~trained].mean():#.4g}," in result.stdout


def test_early_stopping_keeps_the_best_epoch(mlp, rng):
    # Half of the validation labels are noise, so confidence first helps and then hurts.
    data = dict(np.load("data.npz"))
    np.savez("test.npz", x=data["x"], y=np.where(np.arange(50) % 2, data["y"], rng.integers(0, 3, 50)))
    result = burnish(f"{TRAIN} --validate test.npz --epochs 500 --lr 0.03 --early-stopping 3")
    lines = re.findall(r"^validation .*: loss ([\d.]+), accuracy ([\d.]+)", result.stdout, re.MULTILINE)
    losses = [(-float(accuracy), float(loss)) for loss, accuracy in lines]
    best = int(re.search(r"kept the weights from after epoch (\d+)", result.stdout)[1])
    assert losses[best] == min(losses) and len(losses) == best + 4
    burnish(f"train mlp.onnx --data data.npz --out same.onnx --epochs {best} --lr 0.03")
    assert Path("tuned.onnx").read_bytes() == Path("same.onnx").read_bytes()


def test_dropout_left_in_training_mode_draws_anew_at_each_step(mlp):
    graph = "(float[N,6] x) => (float[N,8] out) { kept = Dropout(x, rate, on) out = MatMul(kept, w1) }"
    save_model("mlp.onnx", graph, {"w1": mlp["w1"], "rate": np.array(0.5, np.float32), "on": np.array(True)})

    def losses(seed):
        burnish(f"{TRAIN} --steps 4 --batch-size 50 --no-shuffle --lr 0 --seed {seed}")
        return logged_losses()

    assert losses(1) == losses(1)
    assert len({*losses(1), *losses(2)}) == 8
