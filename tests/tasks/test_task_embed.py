"""An embedder's prompts and large batches, and a reranker's score, against PyTorch and scikit-learn."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from numpy.testing import assert_allclose
from sklearn.metrics import label_ranking_average_precision_score
from task_support import WORDS, answers, ids_of, save_encoder, save_table, save_tokenizer, score, sentences


def save_prompts(**config):
    Path("config_sentence_transformers.json").write_text(json.dumps(config))


def test_texts_get_the_models_prompts_and_the_tuned_file_keeps_them():
    table = save_encoder(np.random.default_rng(0))
    save_prompts(prompts={"query": "w1 ", "passage": "w2 w3 ", "other": "w4 "}, default_prompt_name="other")
    save_table("pairs.csv", anchor=["w5 w6", "w7 w8"], positive=["w9 w9", "w10 w11"])
    Path("out").mkdir()
    burnish("train m.onnx --data pairs.csv --lr 0 --out out/t.onnx")
    for model in ("m.onnx", "out/t.onnx"):
        expected = [table[ids_of(text)].mean(0) for text in ("w1 w5 w6", "w2 w3 w9 w9")]
        assert_allclose(answers(f"{model} --data pairs.csv")[0]["embeddings"], expected, atol=1e-6)
        for column, prompt in [("text", "w4"), ("query", "w1"), ("document", "w2 w3")]:
            save_table("one.csv", **{column: ["w5 w6"]})
            (line,) = answers(f"{model} --data one.csv --text-column {column}")
            assert_allclose(line["embedding"], table[ids_of(f"{prompt} w5 w6")].mean(0), atol=1e-6)


def test_a_prompt_that_is_not_pooled_is_refused():
    save_encoder(np.random.default_rng(0))
    save_prompts(prompts={"query": "w1 "})
    Path("1_Pooling").mkdir()
    Path("1_Pooling/config.json").write_text('{"include_prompt": false}')
    save_table("one.csv", text=["w5 w6"])
    rejects("predict m.onnx --data one.csv", "include_prompt")


def test_a_large_batch_has_the_whole_batchs_gradient_in_little_memory():
    rng, rows, hidden = np.random.default_rng(0), 1024, 8192
    graph = """(int64[N,L] input_ids, int64[N,L] attention_mask) => (float[N,L,8] last_hidden_state) {
        x = Gather(table, input_ids) wide = MatMul(x, up) bent = Tanh(wide) last_hidden_state = MatMul(bent, down) }"""
    shapes = {"table": (len(WORDS), 8), "up": (8, hidden), "down": (hidden, 8)}
    weights = {name: rng.standard_normal(shape, np.float32) / 3 for name, shape in shapes.items()}
    save_model("m.onnx", graph, weights)
    save_tokenizer()
    texts = {"anchor": sentences(rng, rows, 24), "positive": sentences(rng, rows, 24)}
    save_table("d.csv", **texts)
    line = f"train m.onnx --data d.csv --batch-size {rows} --optimizer sgd --lr 1 --log log.jsonl --out t.onnx"
    megabytes = float(re.search(r"([\d.]+) MB of memory", burnish(line).stderr)[1])
    assert megabytes < 100 < rows * 2 * 12 * hidden * 4 / 1e6

    w = {name: torch.tensor(weight, dtype=torch.float64, requires_grad=True) for name, weight in weights.items()}
    words = torch.tanh(w["table"] @ w["up"]) @ w["down"]
    a, b = (
        torch.nn.functional.normalize(torch.stack([words[ids_of(text)].mean(0) for text in column]))
        for column in texts.values()
    )
    loss = torch.nn.functional.cross_entropy(20 * a @ b.T, torch.arange(rows))
    loss.backward()
    assert logged_losses() == pytest.approx([loss.item()], rel=1e-5)
    for name, tuned in weights_of("t.onnx").items():
        assert_allclose(weights[name] - tuned, w[name].grad, atol=1e-3 * w[name].grad.abs().max().item() + 1e-7)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_reranker_is_scored_by_its_order_of_each_querys_candidates(outputs):
    rng = np.random.default_rng(outputs)
    graph = f"""(int64[N,L] input_ids, int64[N,L] attention_mask) => (float[N,{outputs}] logits) {{
        x = Gather(table, input_ids) pooled = ReduceSum<keepdims=0>(x, one) logits = MatMul(pooled, w) }}"""
    table, w = rng.standard_normal((len(WORDS), 4), np.float32), rng.standard_normal((4, outputs), np.float32)
    table[0] = 0
    save_model("m.onnx", graph, {"table": table, "w": w, "one": np.array([1])})
    save_tokenizer()
    queries, documents = np.repeat([f"w{i} w{i + 1}" for i in range(12)], 5), np.array(sentences(rng, 60, 20))
    labels, order = np.tile(np.eye(5, dtype=int)[0], 12), rng.permutation(60)
    save_table("d.csv", query=queries[order], passage=documents[order], label=labels[order])
    logits = np.array([table[ids_of(f"{q} {d}")].sum(0) @ w for q, d in zip(queries, documents, strict=True)])
    relevance = logits[:, -1] - (logits[:, 0] if outputs == 2 else 0)
    expected = label_ranking_average_precision_score(labels.reshape(12, 5), relevance.reshape(12, 5))
    found = score("m.onnx --data d.csv --text-column query,passage --batch-size 7")
    assert found["metrics"]["mrr"] == pytest.approx(expected)
