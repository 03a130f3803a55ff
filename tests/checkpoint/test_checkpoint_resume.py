"""Saving a run, and going on from it."""

import fcntl
import json
import os
import random
import resource
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import burnish as package
import numpy as np
import pytest
from bundles import crc32c
from cli_support import PROGRAM, burnish, logged_losses, read_log, rejects, save_model, weights_of
from runs import TRAIN, make_weights, save_data, save_net
from safetensors import safe_open

FIXTURES = Path(__file__).parent / "fixtures"
RUN = f"{TRAIN} --batch-size 8 --lr 0.01"  # seven steps in an epoch
SAVING = "--checkpoint-dir run --resume --out out.onnx"


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_net(dropout=True)
    save_data()


def saved_steps():
    return [int(path.stem.removeprefix("step-")) for path in sorted(Path("run").glob("*.safetensors"))]


def path_of(step):
    return Path(f"run/step-{step:08}.safetensors")


def rewrite(path, old, new):
    """Changes a checkpoint's header, and gives it the checksum to match."""
    contents = path.read_bytes()
    assert old.encode() in contents and len(old) == len(new)
    before, key, rest = contents.replace(old.encode(), new.encode()).partition(b'"burnish.crc32c":"')
    path.write_bytes(before + key + b"%08x" % crc32c(before + key + b"00000000" + rest[8:]) + rest[8:])


def assert_same_as_unbroken(line):
    burnish(f"{line} --out unbroken.onnx --log unbroken.jsonl")
    assert Path("out.onnx").read_bytes() == Path("unbroken.onnx").read_bytes()


class PacedRun:
    """A run whose log is a small pipe, so that it stays within a few dozen steps of what has been read."""

    def __init__(self, line):
        os.mkfifo("pipe")
        self.pipe = os.open("pipe", os.O_RDWR)
        fcntl.fcntl(self.pipe, fcntl.F_SETPIPE_SZ, 4096)
        command = [PROGRAM, *line.split(), "--log", "pipe"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def read(self):
        return os.read(self.pipe, 4096).count(b"\n") if select.select([self.pipe], [], [], 0.02)[0] else 0

    def wait_for_steps(self, count):
        while count > 0:
            assert self.process.poll() is None, self.process.stderr.read()
            count -= self.read()

    def end_with(self, number):
        self.process.send_signal(number)
        while self.process.poll() is None:
            self.read()
        os.close(self.pipe)
        os.unlink("pipe")
        return self.process.communicate()[1]


@pytest.mark.parametrize(
    "options",
    [
        "--weight-decay 0.1 --clip 0.5 --threads 2",
        "--optimizer sgd",
        "--optimizer sgd --momentum 0.9 --schedule linear --warmup 4 --accumulate 2",
        "--validate 0.3 --early-stopping 2 --lr 0.1",
        "--lora 2",
        "--classes 4 --freeze filters --freeze bias",
        "--strategy mirrored --devices cpu:0,cpu:1,cpu:2",
    ],
)
def test_a_run_resumes_bit_for_bit_from_any_step(options):
    line = f"{TRAIN} --batch-size 8 --steps 22 {options}"
    burnish(f"{line} {SAVING} --checkpoint-every 1 --checkpoint-keep 99 --log log.jsonl")
    assert_same_as_unbroken(line)
    last = saved_steps()[-1]
    for step in [last, last - 1, 10, 7, 5, 1]:
        for later in saved_steps()[step:]:
            path_of(later).unlink()
        assert (
            f"resuming after step {step},"
            in burnish(f"{line} {SAVING} --checkpoint-keep 99 --checkpoint-every 1 --log log.jsonl").stderr
        )
        assert Path("out.onnx").read_bytes() == Path("unbroken.onnx").read_bytes()
        assert logged_losses() == logged_losses("unbroken.jsonl")


def test_half_precision_weights_resume_from_their_float32_copies():
    save_net(weights=make_weights(dtype=np.float16))
    for steps in (4, 9):
        burnish(f"{RUN} --steps {steps} {SAVING}")
    assert_same_as_unbroken(f"{RUN} --steps 9")
    assert package.load_variable("run", "w1").dtype == np.float16


def test_fifty_kills_end_in_the_same_bytes():
    line = f"{RUN} --steps 4000 --schedule cosine --validate 0.2 --early-stopping 9999 --threads 2"
    moments = random.Random(7)
    for _ in range(50):
        run = PacedRun(f"{line} {SAVING} --checkpoint-every {moments.choice([1, 2, 5])}")
        run.wait_for_steps(moments.choice([0, 1, 3, 6, 12]))
        time.sleep(moments.uniform(0, 0.01))
        assert "damaged" not in run.end_with(signal.SIGKILL)
        assert run.process.returncode == -signal.SIGKILL
    assert saved_steps()[-1] > 50
    burnish(f"{line} {SAVING} --checkpoint-every 1000")
    assert_same_as_unbroken(line)
    assert sorted(os.listdir("run")) == [path_of(step).name for step in saved_steps()]


def test_sigterm_saves_and_exits():
    run = PacedRun(f"{RUN} --steps 300 {SAVING} --checkpoint-every 1000")
    run.wait_for_steps(3)
    rejects(f"{RUN} --steps 300 {SAVING}", "another run is writing")
    printed = run.end_with(signal.SIGTERM)
    assert run.process.returncode == 128 + signal.SIGTERM
    [step] = saved_steps()
    assert f"after step {step}" in printed and not os.path.exists("out.onnx")
    burnish(f"{RUN} --steps 300 {SAVING} --checkpoint-every 1000")
    assert_same_as_unbroken(f"{RUN} --steps 300")


def test_the_last_few_are_kept_and_the_package_opens_them():
    assert "starts afresh" in burnish(f"{RUN} --steps 30 {SAVING}").stderr
    assert saved_steps() == [21, 28, 30]
    with safe_open(path_of(30), "np") as file:
        assert file.metadata().items() >= {"burnish.checkpoint": "2", "step": "30", "option.seed": "0"}.items()
        for name, array in weights_of("out.onnx").items():
            np.testing.assert_array_equal(file.get_tensor(name), array)
            assert file.get_tensor(f"burnish.state/second_moment/{name}").shape == array.shape
    rejects(f"{RUN} --checkpoint-dir run --out out.onnx", "earlier run", "resume")
    rejects(f"{RUN} --steps 29 {SAVING}", "step 30", "ends at step 29")
    assert (
        "the learning rate: was 0.01, is now 0.5"
        in burnish(f"{TRAIN} --batch-size 8 --lr 0.5 --steps 31 {SAVING}").stderr
    )


@pytest.mark.parametrize("place", [0, 12, 40, 700, -1, "cut"])
def test_a_damaged_newest_checkpoint_is_passed_over(place):
    burnish(f"{RUN} --steps 10 {SAVING}")
    contents = bytearray(path_of(10).read_bytes())
    if place == "cut":
        del contents[-100:]
    else:
        contents[place] ^= 1
    path_of(10).write_bytes(contents)
    printed = burnish(f"{RUN} --steps 16 {SAVING}").stderr
    assert "warning" in printed and str(path_of(10)) in printed and "resuming after step 7" in printed
    assert saved_steps() == [7, 14, 16]
    assert_same_as_unbroken(f"{RUN} --steps 16")


def test_a_full_disk_loses_no_earlier_checkpoint():
    burnish(f"{RUN} --steps 14 {SAVING}")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    room = len(before[path_of(14)]) - 100

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    printed = burnish(f"{RUN} --steps 40 {SAVING} --checkpoint-keep 1", preexec_fn=limit).stderr
    assert f"warning: {path_of(21)}: writing failed" in printed
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before
    assert_same_as_unbroken(f"{RUN} --steps 40")


def change_one_number():
    data = dict(np.load("data.npz"))
    data["x"][31, 1, 2, 3] += 1
    np.savez("data.npz", **data)


CHANGES = {
    "Tanh (1), is now": lambda: save_net(dropout=True, activation="Relu"),
    "weights started from": lambda: save_net(dropout=True, weights=make_weights(3)),
    "'w2': was float32[12,3], is now float32[12,5]": lambda: save_net(
        dropout=True, weights=make_weights() | {"w2": np.full((12, 5), 0.5, np.float32)}
    ),
    "rows in the data: was 50, is now 51": lambda: save_data(rows=51),
    "the data's inputs": change_one_number,
    "--seed: was 0, is now 4": lambda: "--seed 4",
    "the optimizer: was adamw, is now sgd": lambda: "--optimizer sgd",
    "samples in a step: was 8, is now 16": lambda: "--accumulate 2",
    "'w2': trained then": lambda: "--freeze w2",
}


@pytest.mark.parametrize("phrase", CHANGES)
def test_another_run_is_refused_with_what_differs(phrase):
    burnish(f"{RUN} --steps 3 {SAVING}")
    rejects(f"{RUN} --steps 6 {SAVING} {CHANGES[phrase]() or ''}", str(path_of(3)), phrase)


def test_a_newer_format_is_refused_and_left_alone():
    burnish(f"{RUN} --steps 3 {SAVING}")
    rewrite(path_of(3), '"burnish.checkpoint":"2"', '"burnish.checkpoint":"3"')
    rejects(f"{RUN} --steps 6 {SAVING}", "version 3", "newer burnish")
    assert saved_steps() == [3]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"updates":"3"', '"updates":"4"'),
        ('"updates":"3"', '"updates":"x"'),
        ('"step":"3"', '"stop":"3"'),
        ("state/second_moment/", "state/seventh_power/"),
    ],
)
def test_a_checkpoint_whose_state_is_not_whole_is_refused(old, new):
    burnish(f"{RUN} --steps 3 {SAVING}")
    rewrite(path_of(3), old, new)
    rejects(f"{RUN} --steps 6 {SAVING}", str(path_of(3)), "lacks some of the run's state")


def test_python_resumes_with_a_fresh_model_or_the_one_it_was_training():
    options = {"batch_size": 8, "lr": 0.01, "checkpoint_dir": Path("run"), "resume": True}
    model = package.load("net.onnx")
    losses = model.train("data.npz", steps=9, on_step=lambda step: step.step < 3, **options).losses
    losses += model.train("data.npz", steps=5, **options).losses
    losses += package.load("net.onnx").train("data.npz", steps=9, out="out.onnx", **options).losses
    assert_same_as_unbroken(f"{RUN} --steps 9")
    assert losses == logged_losses("unbroken.jsonl")


def fixture_run():
    """Its inputs hold no random numbers, which another NumPy might draw otherwise."""
    weights = {"w": (np.arange(6, dtype=np.float32).reshape(2, 3) - 2) / 4, "b": np.array([0.5, -0.25], np.float32)}
    save_model("line.onnx", "(float[N,3] x) => (float[N,2] logits) { logits = Gemm<transB=1>(x, w, b) }", weights)
    np.savez("line.npz", x=(np.arange(60, dtype=np.float32).reshape(20, 3) * 7 % 11 - 5) / 4, y=np.arange(20) % 3 % 2)
    return "train line.onnx --data line.npz --batch-size 4 --lr 0.1 --validate 0.2 --early-stopping 3"


@pytest.mark.parametrize("name", ["version-1", "version-1-scaled", "version-2"])
def test_a_stored_checkpoint_still_resumes(name):
    line = f"{fixture_run()} --steps 12" + (" --ema 0.5" if name == "version-2" else "")
    if name == "version-1-scaled":  # its run trained an input's scale, which a new run would not
        graph = "(float[N,3] x) => (float[N,2] logits) { s = Mul(x, scale) logits = Gemm<transB=1>(s, w) }"
        save_model("scaled.onnx", graph, {"scale": np.float32([1, 2, 0.5]), "w": weights_of("line.onnx")["w"]})
        line = "train scaled.onnx --data line.npz --batch-size 4 --lr 0.1 --steps 12"
    shutil.copytree(FIXTURES / name, "run")
    burnish(f"{line} {SAVING} --log log.jsonl")
    assert [entry["step"] for entry in read_log()] == list(range(7, 13))
    expected = json.loads((FIXTURES / name / "then.json").read_text())
    np.testing.assert_allclose(logged_losses(), expected["losses"], rtol=1e-5)
    np.testing.assert_allclose(weights_of("out.onnx")["w"], expected["w"], atol=1e-5)
