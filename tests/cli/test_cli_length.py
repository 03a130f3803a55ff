"""--epochs auto, --time-limit and --cooldown."""

import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, oracle, read_log, rejects

TRAIN = "train mlp.onnx --data data.npz --threads 1"


@pytest.fixture
def noisy(mlp, rng):
    x = rng.standard_normal((1000, 6)).astype(np.float32)
    np.savez("data.npz", x=x, y=(x[:, :3] + 0.5 * rng.standard_normal((1000, 3))).argmax(1))
    return x


def repeating(result):
    return re.search(r"these options repeat the run: (.*)", result.stderr)[1]


@pytest.mark.parametrize("options", ["", "--classes auto", "--lr 0.02", "--strategy mirrored --devices cpu:0,cpu:1"])
def test_it_learns_and_its_options_repeat_it(noisy, options):
    result = burnish(f"{TRAIN} {options} --epochs auto --out auto.onnx --log log.jsonl")
    assert "100 rows are held out" in result.stderr
    assert (oracle("auto.onnx", x=noisy).argmax(1) == noisy[:, :3].argmax(1)).mean() > 0.9
    log = read_log()
    rates = [line["lr"] for line in log]
    assert max(rates[0], rates[-1]) < max(rates) / 5
    best = max(line["validation"]["accuracy"] for line in log if "validation" in line)
    assert re.search(rf"kept the weights from .* accuracy {100 * best:.2f}%", result.stdout)
    others = "" if "--lr" in options else options
    burnish(f"{TRAIN} {others} {repeating(result)} --out again.onnx")
    assert Path("again.onnx").read_bytes() == Path("auto.onnx").read_bytes()


def test_it_resumes_bit_for_bit_from_before_and_within_its_cooldown(noisy):
    line = f"{TRAIN} --epochs auto --checkpoint-every 50 --checkpoint-keep 1000"
    whole = burnish(f"{line} --checkpoint-dir run --out whole.onnx")
    saved = sorted(Path("run").glob("step-*"))
    for number, checkpoint in enumerate([saved[1], saved[-2], saved[-1]]):
        Path(f"part{number}").mkdir()
        shutil.copy(checkpoint, f"part{number}")
        resumed = burnish(f"{line} --checkpoint-dir part{number} --resume --out resumed.onnx")
        assert Path("resumed.onnx").read_bytes() == Path("whole.onnx").read_bytes()
        assert repeating(resumed) == repeating(whole)


def test_a_time_limit_ends_a_long_run(noisy):
    start = time.monotonic()
    result = burnish(f"{TRAIN} --steps 2000000000 --batch-size 1000 --time-limit 1.5s --out o.onnx --log log.jsonl")
    assert time.monotonic() - start < 30  # and not the days that it asks for
    assert "the time limit ended the run" in result.stderr
    rates = [line["lr"] for line in read_log()]
    assert rates[-1] < rates[len(rates) // 3] == rates[0]


def test_a_time_limit_that_is_not_reached_changes_nothing(noisy):
    for length, limited in (("--epochs 2", "--epochs 2 --time-limit 1h30m"), ("--epochs auto", "--time-limit 10m")):
        burnish(f"{TRAIN} {length} --out free.onnx")
        burnish(f"{TRAIN} {limited} --out limited.onnx")
        assert Path("limited.onnx").read_bytes() == Path("free.onnx").read_bytes()


def test_a_cooldown_is_linear(mlp):
    burnish(f"{TRAIN} --steps 6 --lr 0.4 --cooldown 4 --out o.onnx --log log.jsonl")
    assert [line["lr"] for line in read_log()] == pytest.approx([0.4, 0.4, 0.4, 0.3, 0.2, 0.1])


def test_a_run_that_ends_too_soon_says_so(noisy):
    assert "still improving; --epochs auto" in burnish(f"{TRAIN} --epochs 6 --out o.onnx").stderr
    assert "still improving" not in burnish(f"{TRAIN} --epochs 60 --lr 0.01 --out o.onnx").stderr


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--epochs auto --schedule cosine", "chooses its schedule"),
        ("--epochs auto --steps 5", "steps"),
        ("--epochs many", "or 'auto'"),
        ("--time-limit soon", "such as 90s"),
        ("--time-limit 0", "such as 90s"),
        ("--time-limit 1h30", "such as 90s"),
        ("--lr-factor 0", "over zero"),
        ("--tensorboard mlp.onnx/events", "need a folder"),
    ],
)
def test_bad_options(mlp, options, phrase):
    rejects(f"{TRAIN} {options} --out o.onnx", phrase)
