"""A tuned file is right with no options, from any folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, oracle, rejects, save_model
from numpy.testing import assert_allclose
from PIL import Image
from task_support import answers, save_encoder, save_linear, save_table, save_tokenizer, score, sentences

import onnx

FIXTURES = Path(__file__).parent / "fixtures"
LORA = "--lora 1 --save-adapter adapter.safetensors"


def pictures(rng):
    graph = """(float[N,3,H,W] image) => (float[N,2] logits) {
        c = Conv(image, filters) r = Relu(c) p = GlobalAveragePool(r) f = Flatten(p) logits = MatMul(f, head) }"""
    weights = {
        "filters": rng.standard_normal((4, 3, 3, 3), np.float32),
        "head": rng.standard_normal((4, 2), np.float32),
    }
    save_model("source/m.onnx", graph, weights)
    for number in range(12):
        Path("data", "abc"[number % 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (20, 14 + number, 3), np.uint8)).save(
            f"data/{'abc'[number % 3]}/{number}.png"
        )
    return "data", "--image-size 8 --resize 11 --mean 0.4,0.5,0.6 --std 0.2 --augment flip --classes auto"


def texts(rng):
    save_encoder(rng, "source/m.onnx")
    save_table("data.csv", note=sentences(rng, 20), body=sentences(rng, 20), mood=rng.choice(["good", "bad"], 20))
    return "data.csv", "--text-column body --target mood --max-length 5 --classes auto"


def columns(rng):
    save_linear(rng, 1, inputs=2, path="source/m.onnx")
    save_table("data.csv", a=rng.random(20), price=rng.random(20), b=rng.random(20))
    return "data.csv", "--target price --loss l1"


@pytest.mark.parametrize(
    ("job", "lora"), [(pictures, ""), (texts, ""), (columns, ""), (pictures, LORA), (columns, LORA)]
)
def test_a_tuned_file_needs_no_options(job, lora):
    Path("source").mkdir()
    data, options = job(np.random.default_rng(0))
    burnish(f"train source --data {data} --validate {data} {options} {lora} --lr 0.01 --log log.jsonl --out tuned/")
    validated = json.loads(Path("log.jsonl").read_text().splitlines()[-1])["validation"]
    if lora:
        assert score(f"source --adapter adapter.safetensors --data {data}")["loss"] == pytest.approx(
            validated["loss"], 1e-5
        )
    shutil.rmtree("source")
    shutil.move("tuned", "elsewhere")
    bare = score(f"elsewhere/m.onnx --data {data}")
    assert (bare["loss"], bare["metrics"]) == (
        pytest.approx(validated["loss"], 1e-5),
        pytest.approx(validated["metrics"], 1e-5),
    )
    assert len(answers(f"elsewhere --data {data}")) == bare["samples"]
    info = json.loads(burnish("inspect elsewhere --json").stdout)
    assert info["task"] == info["recipe"]["task"] == bare["task"]
    assert f"recipe, for the task {bare['task']}" in burnish("inspect elsewhere").stdout
    assert str(Path.cwd()) not in json.dumps(info)


def test_another_tokenizer_is_neither_replaced_nor_used():
    Path("source").mkdir()
    data, options = texts(np.random.default_rng(0))
    other = Path("source/tokenizer.json").read_text().replace('"w0"', '"v0"')
    Path("tokenizer.json").write_text(other)
    burnish(f"train source --data {data} {options} --out t.onnx")
    assert Path("tokenizer.json").read_text() == other
    assert score(f"t.onnx --data {data}") == score(f"t.onnx --data {data} --tokenizer source/tokenizer.json")
    Path("t.tokenizer.json").unlink()
    rejects(f"eval t.onnx --data {data}", "tokenizer.json")


def test_a_recipe_of_version_1_opens():
    """It reads the columns b and a, in that order, and its classes are "no" and "yes"."""
    model = shutil.copy(FIXTURES / "recipe-1.onnx", ".")
    x = np.array([[1, -2], [0.5, 3], [-4, 0]], np.float32)
    save_table("d.csv", a=x[:, 1], id=[7, 8, 9], b=x[:, 0])
    logits = oracle(model, x=x)
    lines = answers(f"{model} --data d.csv")
    assert [line["class"] for line in lines] == [["no", "yes"][best] for best in logits.argmax(1)]
    assert_allclose([line["probability"] for line in lines], 1 / (1 + np.exp(-np.ptp(logits, 1))), rtol=1e-5)

    newer = onnx.load(model)
    (entry,) = (entry for entry in newer.metadata_props if entry.key == "burnish.recipe")
    entry.value = json.dumps(json.loads(entry.value) | {"version": 99})
    onnx.save(newer, "newer.onnx")
    rejects("predict newer.onnx --data d.csv", "newer.onnx", "version 99")


def test_recipes_of_version_1_prepare_texts_and_pictures_as_they_did():
    save_tokenizer()
    save_table("text.csv", note=["w1 w2", "w3"], body=["w4 w5 w6 w7 w8 w9 w10", "w0"])
    Image.fromarray((np.arange(20 * 15 * 3) * 7 % 256).astype(np.uint8).reshape(20, 15, 3)).save("p.png")
    then = json.loads((FIXTURES / "then.json").read_text())
    for kind, data in [("text", "text.csv"), ("images", "p.png")]:
        model = shutil.copy(FIXTURES / f"recipe-1-{kind}.onnx", ".")
        said = [{key: line[key] for key in then[kind][0]} for line in answers(f"{model} --data {data}")]
        assert said == [pytest.approx(line, 1e-5) for line in then[kind]]
