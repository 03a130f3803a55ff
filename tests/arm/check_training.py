"""Training under the emulator follows x86-64, and its files move both ways."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, logged_losses, save_model
from emulator import PROCESSORS, emulate
from text_support import SENTENCES, save_texts
from toolchain import ROOT

STEPS = 12
WITHIN = 1e-3


def make_cnn(folder):
    rng = np.random.default_rng(0)
    shapes = {"first": (16, 3, 3, 3), "second": (16, 16, 3, 3), "each": (16, 1, 3, 3), "mix": (32, 16, 1, 1)}
    weights = {name: rng.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:])) for name, shape in shapes.items()}
    weights["head"] = 0.03 * rng.standard_normal((512, 4))
    graph = """(float[N,3,16,16] x) => (float[N,4] logits) {
        a = Conv<pads=[1,1,1,1]>(x, first)  b = Relu(a)
        c = Conv<pads=[1,1,1,1]>(b, second)  d = Relu(c)
        e = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d)
        f = Conv<pads=[1,1,1,1], strides=[2,2], group=16>(e, each)
        g = Conv(f, mix)  h = Relu(g)  i = Flatten(h)
        logits = MatMul(i, head) }"""
    save_model(folder / "model.onnx", graph, {name: array.astype(np.float32) for name, array in weights.items()})
    y = rng.integers(0, 4, 32)
    x = rng.standard_normal((4, 3, 16, 16))[y] + 0.5 * rng.standard_normal((32, 3, 16, 16))
    np.savez(folder / "data.npz", x=x.astype(np.float32), y=y)


def make_transformer(folder):
    sys.path.append(str(ROOT / "tests" / "language"))
    import language_support as support

    support.export(support.make_llama(), folder / "llama", support.make_tokenizer())
    save_texts(folder / "texts.jsonl", text=SENTENCES[:4])


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    """Each is a model, its data, and its options."""
    folder = tmp_path_factory.mktemp("jobs")
    make_cnn(folder)
    make_transformer(folder)
    images = f"--data {folder}/data.npz"
    burnish(f"quantize {folder}/model.onnx --bits 8 {images} --out {folder}/int8.onnx")
    return {
        "cnn": (f"{folder}/model.onnx", images, "--batch-size 8 --lr 1e-3"),
        "lora": (f"{folder}/llama/model.onnx", f"--data {folder}/texts.jsonl", "--lora 4 --batch-size 2 --lr 3e-3"),
        "int8": (f"{folder}/int8.onnx", images, "--lora 2 --batch-size 8 --lr 3e-3"),
    }


def training(job, name, steps=STEPS):
    Path(name).mkdir(exist_ok=True)
    files = f"--log {name}.jsonl --checkpoint-dir {name}-run --resume --out {name}/tuned.onnx"
    return f"train {job[0]} {job[1]} {job[2]} --threads 2 --memory 1G --schedule constant --steps {steps} {files}"


def assert_follows(name, expected, within=WITHIN):
    losses = logged_losses(f"{name}.jsonl")
    print(f"{name}: at most {np.abs(np.divide(losses, expected) - 1).max():.1e} apart")
    np.testing.assert_allclose(losses, expected, rtol=within)


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("name", ["cnn", "lora", "int8"])
def test_the_losses_follow_x86_and_checkpoints_and_tuned_files_move_both_ways(program, jobs, name, processor):
    def on_arm(line):
        return emulate(processor, program, *line.split())

    job = jobs[name]
    burnish(training(job, "x86"))
    expected = logged_losses("x86.jsonl")
    assert len(expected) == STEPS
    assert sum(expected[-4:]) < 0.99 * sum(expected[:4])

    on_arm(training(job, "arm", STEPS // 2))
    shutil.copytree("arm-run", "to-x86-run")
    shutil.copy("arm.jsonl", "to-x86.jsonl")
    on_arm(training(job, "arm"))
    assert_follows("arm", expected)
    assert "resum" in burnish(training(job, "to-x86")).stderr.lower()
    assert_follows("to-x86", expected)
    burnish(training(job, "to-arm", STEPS // 2))
    assert "resum" in on_arm(training(job, "to-arm")).lower()
    assert_follows("to-arm", expected)

    scored_here = burnish(f"eval arm/tuned.onnx {job[1]} --json").stdout
    scored_there = on_arm(f"eval x86/tuned.onnx {job[1]} --json")
    here, there = (json.loads(text[text.index("{") :])["loss"] for text in (scored_here, scored_there))
    assert there == pytest.approx(here, rel=WITHIN)


def test_bf16_follows_the_same_roundings_on_x86(program, jobs, monkeypatch):
    monkeypatch.setenv("BURNISH_EMULATE_BF16", "1")
    burnish(f"{training(jobs['lora'], 'x86', 4)} --precision bf16")
    monkeypatch.delenv("BURNISH_EMULATE_BF16")
    line = f"{training(jobs['lora'], 'arm', 4)} --precision bf16"
    assert "float32 is used" not in emulate("max", program, *line.split())
    assert_follows("arm", logged_losses("x86.jsonl"), 2**-8)
    line = f"check {jobs['cnn'][0]} --precision bf16"
    assert "no BF16 instructions, so float32 is used" in emulate("cortex-a76", program, *line.split())


def test_int8_precision_follows_float32_and_is_the_same_with_and_without_dot_products(program, jobs):
    burnish(training(jobs["lora"], "x86", 4))
    for processor in PROCESSORS[:2]:
        emulate(processor, program, *f"{training(jobs['lora'], processor, 4)} --precision int8".split())
        assert_follows(processor, logged_losses("x86.jsonl"), 0.01)
    assert logged_losses("cortex-a72.jsonl") == logged_losses("cortex-a76.jsonl") != logged_losses("x86.jsonl")


def test_a_step_too_large_for_a_board_is_refused_before_it_starts(program):
    graph = """(float[N,1,1024,1024] x) => (float[N,512] logits) {
        a = Conv<pads=[1,1,1,1]>(x, filters)  b = Tanh(a)  c = GlobalAveragePool(b)  logits = Flatten(c) }"""
    save_model("wide.onnx", graph, {"filters": np.ones((512, 1, 3, 3), np.float32)})
    np.savez("data.npz", x=np.ones((2, 1, 1024, 1024), np.float32), y=np.arange(2))
    line = "train wide.onnx --data data.npz --memory 1G --out tuned.onnx"
    assert "--memory allows 1" in emulate(PROCESSORS[0], program, *line.split(), status=2)
