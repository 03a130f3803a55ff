"""Bad input gives exit status 2, one message that says what to do, and no output."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, rejects, save_model

TRAIN = "train mlp.onnx --data data.npz --out tuned.onnx"
COMMANDS = [
    "inspect {}",
    "run {} --data data.npz --out out.npz",
    "train {} --data data.npz --out out.onnx",
    "eval {} --data data.npz",
    "grad {} --data data.npz --wrt x --out out.npz",
    "bench {}",
]


def edit_data(**changes):
    np.savez("data.npz", **{**np.load("data.npz"), **changes})


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("model", ["missing.onnx", "half.onnx", "empty.onnx", "text.onnx", "data.npz", "folder"])
def test_what_is_no_model(mlp, command, model):
    Path("half.onnx").write_bytes(Path("mlp.onnx").read_bytes()[:300])
    Path("empty.onnx").touch()
    Path("text.onnx").write_text("This is not a model.\n")
    Path("folder").mkdir()
    rejects(command.format(model), model)


@pytest.mark.parametrize("command", COMMANDS[1:])
def test_unsupported_operators_are_listed_together(mlp, command):
    graph = "(float[N,6] x) => (float[N,6] out) { a = acme.Twirl(x) out = acme.Fold(a) }"
    save_model("odd.onnx", graph, opsets='"": 18, "acme": 1')
    rejects(command.format("odd.onnx"), "Twirl", "Fold")
    assert burnish("inspect odd.onnx").stdout.count("not supported") == 2


@pytest.mark.parametrize(
    "spoil, phrase",
    [
        (lambda good: b"", "empty"),
        (lambda good: good[: len(good) // 2], "cut short"),
        (lambda good: good[:400] + bytes([good[400] ^ 1]) + good[401:], "damaged"),
        (lambda good: gzip.compress(good)[:-20], "cut short"),
        (lambda good: b"\x00\x01\x02\x03" * 9, "numpy.savez"),
        (lambda good: b"\0\0\x08\x03" + b"\xff" * 12, "cut short"),
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damaged_data(mlp, save, spoil, phrase):
    save("data.npz", **dict(np.load("data.npz")))
    Path("data.npz").write_bytes(spoil(Path("data.npz").read_bytes()))
    rejects(TRAIN, "data.npz", phrase)


def test_channels_last_data_is_spotted(cnn):
    np.savez("images.npz", x=np.zeros((4, 8, 8, 3)), y=np.zeros(4, int))
    rejects("eval cnn.onnx --data images.npz", "images.npz", "[4,8,8,3]", "[N,3,8,8]", "NHWC", "transpose(0, 3, 1, 2)")


@pytest.mark.parametrize(
    "changes, phrases",
    [
        ({"x": np.zeros((50, 7))}, ["[50,7]", "expects float32[N,6]"]),
        ({"x": np.zeros((50, 2, 3))}, ["reshape it to [50,6]"]),
        ({"x": np.zeros((49, 6))}, ["50 rows", "49"]),
        ({"x": np.zeros((0, 6)), "y": np.zeros(0, int)}, ["no rows"]),
        ({"x": np.zeros((50, 6), complex)}, ["complex128"]),
        ({"y": np.where(np.arange(50) == 41, 3, 0)}, ["row 41", "label 3", "0 to 2"]),
        ({"y": np.where(np.arange(50) == 17, -1, 0)}, ["row 17", "label -1"]),
        ({"y": np.array(["cat"] * 50)}, ["'y'", "cat", "does not name its classes"]),
        ({"y": np.array(1)}, ["'y'", "one row per sample"]),
        ({"y": np.full((50, 2), 0.3)}, ["[50,2]", "[N,3]"]),
    ],
)
def test_data_that_does_not_fit(mlp, changes, phrases):
    edit_data(**changes)
    rejects(f"{TRAIN} --log log.jsonl", "data.npz", *phrases)


def test_validation_data_is_checked_before_training(mlp):
    np.savez("test.npz", x=np.zeros((3, 6)), y=[0, 9, 0])
    assert "step" not in rejects(f"{TRAIN} --validate test.npz", "test.npz", "row 1").stderr


def test_arrays_that_cannot_be_told_apart(mlp):
    data = dict(np.load("data.npz"))
    np.savez("data.npz", data["x"], data["y"])
    rejects(TRAIN, "--target", "arr_0", "arr_1")
    burnish(f"{TRAIN} --target arr_1")
    np.savez("data.npz", a=data["x"], b=data["x"], y=data["y"])
    rejects(TRAIN, "no array is named 'x'")


def test_values_that_an_integer_input_cannot_take():
    table = {"table": np.zeros((4, 2), np.float32)}
    save_model("ids.onnx", "(int32[N] ids) => (float[N,2] out) { out = Gather(table, ids) }", table)
    for values, phrase in [
        ([1, 2.5], "row 1 (rows count from 0) holds 2.5"),
        ([1, 2**40], "row 1"),
        ([1, 4], "index 4"),
    ]:
        np.save("ids.npy", values)
        rejects("run ids.onnx --data ids.npy --out out.npz", phrase)


def test_rows_left_over_by_a_fixed_batch_are_found_before_training(mlp):
    graph = "(float[4,6] x) => (float[4,8] out) { rows = MatMul(mixing, x) out = MatMul(rows, w1) }"
    save_model("mlp.onnx", graph, {"w1": mlp["w1"], "mixing": mlp["w1"][:4, :4]})
    assert "samples/s" not in rejects(TRAIN, "fixed at 4", "2 rows left over").stderr


@pytest.mark.parametrize("out", ["missing/tuned.onnx", ".", "data.npz"])
def test_a_bad_output_is_found_before_training(mlp, out):
    assert rejects(f"train mlp.onnx --data data.npz --out {out}", out).stderr.count("\n") == 1


def test_no_output_replaces_a_part_of_the_data_or_an_adapter(mlp):
    for name, array in np.load("data.npz").items():
        np.save(name, array)
    rejects(f"{TRAIN} --validate x.npy,y.npy --log y.npy", "overwrite")
    burnish("train mlp.onnx --data data.npz --lora 1 --out a.safetensors")
    rejects(f"{TRAIN} --adapter a.safetensors --log a.safetensors", "overwrite")


def test_a_refused_run_leaves_no_folder(mlp):
    rejects("train mlp.onnx --data data.npz --out new/inner/ --target z", "'z'")


def test_a_failed_run_leaves_an_old_output_alone(mlp):
    Path("tuned.onnx").write_text("old")
    edit_data(x=np.full((50, 6), np.nan))
    rejects(TRAIN, "row 0")
    assert Path("tuned.onnx").read_text() == "old"
    assert sorted(os.listdir()) == ["data.npz", "mlp.onnx", "tuned.onnx"]


@pytest.mark.parametrize(
    "options, phrase",
    [
        ("--loss hinge2", "cross-entropy"),
        ("--loss mse", "never broadcasts"),
        ("--optimizer lion", "sgd, adam or adamw"),
        ("--schedule step", "cosine"),
        ("--momentum 0.9", "sgd"),
        ("--lr -1", "learning rate"),
        ("--lr nan", "learning rate"),
        ("--lr fast", "--lr"),
        ("--batch-size 0", "--batch-size"),
        ("--epochs -1", "epochs"),
        ("--epochs 1 --steps 1", "--steps"),
        ("--threads -2", "thread"),
        ("--device tpu", "tpu"),
        ("--precision fp8", "fp32"),
        ("--target z", "'z'"),
        ("--freeze conv*", "conv*"),
        ("--freeze *", "nothing to train"),
        ("--train-only head", "head"),
        ("--log missing/log.jsonl", "missing/log.jsonl"),
        ("--log mlp.onnx", "overwrite"),
        ("--init-from start.npz --report start.npz", "overwrite"),
        ("--loss-model tuned.onnx", "overwrite"),
        ("--epoch 2", "--epoch"),
        ("--validate 1.5", "between 0 and 1"),
        ("--validate 0.001", "none to validate on"),
        ("--early-stopping 2", "validat"),
        ("--label-smoothing 2", "from 0 to 1"),
    ],
)
def test_bad_options(mlp, options, phrase):
    rejects(f"{TRAIN} {options}", phrase)


def test_bad_usage(mlp):
    rejects("", "--help")
    rejects("fit mlp.onnx", "fit")
    rejects("train mlp.onnx --data data.npz", "--out")
    rejects("grad mlp.onnx --data data.npz --wrt w9 --out g.npz", "'w9'")


def test_one_row_does_not_broadcast_along_a_shared_batch_axis():
    save_model("two.onnx", "(float[N] a, float[N] b) => (float[N] d) { d = Sub(a, b) }")
    np.savez("data.npz", a=np.zeros(5), b=np.zeros(1))
    rejects("run two.onnx --data data.npz --out out.npz", "'a' has 5 rows but 'b' has 1")


def test_an_index_out_of_range_names_its_step():
    table = {"table": np.ones((4, 2), np.float32)}
    save_model("ids.onnx", "(int64[N] ids) => (float[N,2] out) { out = Gather(table, ids) }", table)
    np.savez("data.npz", ids=[0, 1, 2, 9], y=[0, 1, 0, 1])
    message = burnish("train ids.onnx --data data.npz --out o.onnx --batch-size 2 --no-shuffle", status=2).stderr
    assert all(phrase in message for phrase in ["step 2", "index 9", "Gather", "after step 1 are in o.onnx"]), message
