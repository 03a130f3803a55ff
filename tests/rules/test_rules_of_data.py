"""Seeded properties of how samples, columns, labels and a model's own files are read."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, logged_losses, oracle, save_model, weights_of
from numpy.testing import assert_allclose
from task_support import WORDS, answers, ids_of, save_encoder, save_linear, save_table, save_tokenizer, score, sentences

seeds = pytest.mark.parametrize("seed", range(4))

POOLINGS = [
    "m = Cast<to=1>(attention_mask) c = Unsqueeze(m, two) x = Mul(h, c) pooled = ReduceSum<keepdims=0>(x, one)",
    "pooled = Gather<axis=1>(h, last)",
    "pooled = ReduceMean<keepdims=0>(h, one)",
    "pooled = Gather<axis=1>(h, first)",
]


def save_text_classifier(rng, pooling):
    """Padding is harmless to these on either side, on the left, on neither and on the right."""
    graph = f"""(int64[N,L] input_ids, int64[N,L] attention_mask) => (float[N,3] logits) {{
        e = Gather(table, input_ids) d = MatMul(e, mix) h = Tanh(d) {pooling} logits = MatMul(pooled, w) }}"""
    shapes = {"table": (len(WORDS), 5), "mix": (5, 5), "w": (5, 3)}
    numbers = {"one": np.array([1]), "two": np.array([2]), "last": np.array(-1), "first": np.array(0)}
    weights = {name: rng.standard_normal(shape, np.float32) / 2 for name, shape in shapes.items()}
    save_model("m.onnx", graph, weights | {name: value for name, value in numbers.items() if name in pooling})
    save_tokenizer()


@pytest.mark.parametrize("seed", range(len(POOLINGS)))
def test_a_samples_result_does_not_depend_on_its_batch(seed):
    rng = np.random.default_rng(seed)
    save_text_classifier(rng, POOLINGS[seed])
    texts = sentences(rng, 24, longest=20)
    save_table("d.csv", text=texts, label=rng.integers(0, 3, 24))
    alone = [np.array([ids_of(text)]) for text in texts]
    logits = np.concatenate([oracle("m.onnx", input_ids=ids, attention_mask=np.ones_like(ids)) for ids in alone])
    lines = answers(f"m.onnx --data d.csv --batch-size {rng.integers(2, 24)}")
    assert_allclose([line["probability"] for line in lines], np.exp(logits.max(1)) / np.exp(logits).sum(1), rtol=1e-5)

    def tuned(options):
        burnish(f"train m.onnx --data d.csv --optimizer sgd --lr 0.1 --steps 3 --log log.jsonl --out t.onnx {options}")
        return logged_losses(), weights_of("t.onnx")["mix"]

    expected = tuned("--batch-size 1 --accumulate 12 --threads 1")
    size = rng.choice([2, 3, 4, 6])
    for options in ["--batch-size 12", f"--batch-size {size} --accumulate {12 // size} --threads 3"]:
        for found, wanted in zip(tuned(options), expected, strict=True):
            assert_allclose(found, wanted, atol=1e-5)


@seeds
def test_every_row_is_answered_in_order_and_columns_go_by_name(seed):
    rng = np.random.default_rng(seed)
    save_linear(rng, 1)
    rows = int(rng.integers(1, 70))
    x = rng.standard_normal((rows, 4)).astype(np.float32)
    columns = dict(zip("abcd", x.T, strict=True)) | {"target": rng.standard_normal(rows)}
    save_table("d.csv", **columns)
    burnish("train m.onnx --data d.csv --out t.onnx")
    save_table("mixed.csv", **{str(name): columns[name] for name in rng.permutation(list(columns))})
    lines = answers(f"t.onnx --data mixed.csv --batch-size {rng.integers(1, 40)}")
    assert_allclose([line["value"] for line in lines], oracle("t.onnx", x=x)[:, 0], atol=1e-5)


@seeds
def test_a_held_out_share_is_stratified_and_has_no_copies_in_the_training_rows(seed):
    """Each distinct row has a feature of its own, whose weights move only if that row is trained on."""
    rng = np.random.default_rng(seed)
    sizes, copies = 5 * rng.integers(2, 9, 3), int(rng.integers(1, 4))
    labels = np.repeat(np.arange(3), sizes)
    save_linear(rng, 3, inputs=len(labels))
    order = rng.permutation(np.tile(np.arange(len(labels)), copies))
    np.savez("d.npz", x=np.eye(len(labels), dtype=np.float32)[order], y=labels[order])
    burnish(f"train m.onnx --data d.npz --validate 0.2 --optimizer sgd --lr 1e-3 --seed {seed} --out t.onnx")
    is_held_out = (weights_of("t.onnx")["w"] == weights_of("m.onnx")["w"]).all(1)
    assert list(np.bincount(labels[is_held_out])) == list(sizes // 5)


@seeds
def test_a_models_own_files_are_obeyed(seed):
    rng = np.random.default_rng(seed)
    table, texts = save_encoder(rng), sentences(rng, 9)
    mode, limit = rng.choice(["mean", "cls", "max", "lasttoken"]), int(rng.integers(3, 9))
    Path("1_Pooling").mkdir()
    Path("1_Pooling/config.json").write_text(json.dumps({"pooling_mode": mode}))
    Path("sentence_bert_config.json").write_text(json.dumps({"max_seq_length": limit}))
    save_table("d.csv", text=texts)
    pool = {"mean": lambda x: x.mean(0), "cls": lambda x: x[0], "max": lambda x: x.max(0), "lasttoken": lambda x: x[-1]}
    expected = [pool[mode](table[ids_of(text)[:limit]]) for text in texts]
    assert_allclose([line["embedding"] for line in answers("m.onnx --data d.csv")], expected, atol=1e-6)

    save_linear(rng, 4)
    names = [str(name) for name in rng.permutation(["owl", "cat", "eel", "yak"])]
    Path("config.json").write_text(json.dumps({"id2label": dict(enumerate(names))}))
    x = rng.standard_normal((20, 4)).astype(np.float32)
    save_table(
        "d.csv", **dict(zip("abcd", x.T, strict=True)), label=[names[i] for i in oracle("m.onnx", x=x).argmax(1)]
    )
    assert score("m.onnx --data d.csv")["accuracy"] == 1


@pytest.mark.parametrize("seed", range(8))
def test_labels_are_names(seed):
    rng = np.random.default_rng(seed)
    pool = [*map(str, rng.integers(-50, 300, 4)), "1", "4.1", "4.10", "café", "Ünï", "no label", "true"]
    names = list(dict.fromkeys(map(str, rng.choice(pool, 4, replace=False))))
    save_linear(rng, 7)
    classes = np.arange(40) % len(names)
    labels = [unicodedata.normalize(rng.choice(["NFC", "NFD"]), names[i]) for i in classes]
    save_table("d.csv", **dict(zip("abcd", np.eye(4)[classes].T, strict=True)), label=labels)
    burnish("train m.onnx --data d.csv --task classify --classes auto --lr 0.1 --epochs 30 --out t.onnx")
    assert [str(line["class"]) for line in answers("t.onnx --data d.csv")] == [names[i] for i in classes]
