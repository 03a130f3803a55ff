"""Seeded properties of how a run ends, and of what it writes."""

import csv
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from cli_support import PROGRAM, burnish, oracle, read_log, weights_of
from numpy.testing import assert_array_equal
from task_support import save_linear, save_table

import onnx

seeds = pytest.mark.parametrize("seed", range(4))


def save_job(rng):
    save_linear(rng, 3)
    x = rng.standard_normal((64, 4), np.float32)
    np.savez("d.npz", x=x, y=np.arange(64) % 3)
    return x


@seeds
def test_an_interrupted_run_keeps_its_last_step_and_the_file_that_it_loaded(seed):
    rng = np.random.default_rng(seed)
    save_job(rng)
    original, line = Path("m.onnx").read_bytes(), "train m.onnx --data d.npz --lr 0.001 --batch-size 8"
    command = [PROGRAM, *line.split(), "--steps=10000000", "--log=log.jsonl", "--out=m.onnx"]
    process, wanted = subprocess.Popen(command, stdout=subprocess.PIPE, text=True), rng.integers(200, 20000)
    while not Path("log.jsonl").exists() or Path("log.jsonl").stat().st_size < wanted:
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal([signal.SIGINT, signal.SIGTERM, signal.SIGHUP][seed % 3])
    messages = process.communicate()[0]
    assert process.returncode != 0
    assert Path("m.onnx").read_bytes() == original
    (kept,) = {path.name for path in Path().glob("*.onnx")} - {"m.onnx"}
    assert kept in messages
    burnish(f"{line} --steps {read_log()[-1]['step']} --out whole.onnx")
    assert_array_equal(weights_of(kept)["w"], weights_of("whole.onnx")["w"])


@pytest.mark.parametrize("seed", range(8))
def test_no_spelling_of_an_output_harms_an_input(seed):
    rng = np.random.default_rng(seed)
    save_job(rng)
    onnx.save(onnx.load("m.onnx"), "m.onnx", save_as_external_data=True, location="side.bin", size_threshold=0)
    Path("folder").mkdir()
    Path("alias").symlink_to(".")
    victim = str(rng.choice(["side.bin", "d.npz"]))
    Path("link").symlink_to(victim)
    spelling = rng.choice(
        [f"./{victim}", f"folder/../{victim}", f"alias/{victim}", "link", str(Path(victim).absolute())]
    )
    option = rng.choice(["--out", "--out t.onnx --log", "--out t.onnx --report"])
    inputs = {name: Path(name).read_bytes() for name in ("m.onnx", "side.bin", "d.npz")}
    burnish(f"train m.onnx --data d.npz {option} {spelling}", status=2)
    assert inputs == {name: Path(name).read_bytes() for name in inputs}


@seeds
def test_users_text_stays_text_and_no_folder_leaks(seed):
    rng = np.random.default_rng(seed)
    x = save_job(rng)
    traps = ["=1+1", "+cmd", "@SUM(A1)", "-x", "<script>alert(1)</script>", "\x1b[2J", '"quoted", comma']
    names = [f"{trap}{number}" for number, trap in enumerate(rng.choice(traps, 3, replace=False))]
    save_table("d.csv", **dict(zip("abcd", x.T, strict=True)), label=[names[i % 3] for i in range(64)])
    here = Path.cwd()
    line = (
        f"train {here}/m.onnx --data {here}/d.csv --validate {here}/d.csv --classes auto --report r.html --out t.onnx"
    )
    result = burnish(line, env=os.environ | {"SECRET_TOKEN": "hunter2"})
    assert "\x1b" not in result.stderr + result.stdout
    for written in (Path("r.html").read_bytes(), Path("t.onnx").read_bytes()):
        assert bytes(here) not in written and b"hunter2" not in written
    assert "<script>alert" not in Path("r.html").read_text()
    burnish("predict t.onnx --data d.csv --out answers.csv")
    (classes,) = (json.loads(e.value) for e in onnx.load("t.onnx").metadata_props if e.key == "class_names")
    with open("answers.csv", newline="", encoding="utf-8-sig") as file:
        cells = [row["class"] for row in csv.DictReader(file)]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert [cell.removeprefix("'") for cell in cells] == [classes[i] for i in oracle("t.onnx", x=x).argmax(1)]
