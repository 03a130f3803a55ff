"""Small models for each task, and the commands' results."""

import csv
import json
from pathlib import Path

import numpy as np
from cli_support import burnish, save_model
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = ["[PAD]", "[UNK]", *(f"w{number}" for number in range(30))]


def score(line):
    return json.loads(burnish(f"eval {line} --json").stdout)


def answers(line):
    return [json.loads(answer) for answer in burnish(f"predict {line}").stdout.splitlines()]


def save_linear(rng, outputs, ending="Identity", inputs=4, path="m.onnx"):
    graph = f"(float[N,{inputs}] x) => (float[N,{outputs}] out) {{ z = Gemm(x, w, b) out = {ending}(z) }}"
    weights = {"w": rng.standard_normal((inputs, outputs), np.float32), "b": rng.standard_normal(outputs, np.float32)}
    save_model(path, graph, weights)


def save_table(path, **columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def save_tokenizer(folder="."):
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    Path(folder).mkdir(exist_ok=True)
    tokenizer.save(f"{folder}/tokenizer.json")


def sentences(rng, count, longest=12):
    return [" ".join(rng.choice(WORDS[2:], rng.integers(1, longest + 1))) for _ in range(count)]


def ids_of(text):
    return [WORDS.index(word) for word in text.split()]


def save_encoder(rng, path="m.onnx", width=8, output="last_hidden_state"):
    """Each token's vector is a row of the table that it gives."""
    graph = f"""(int64[N,L] input_ids, int64[N,L] attention_mask) => (float[N,L,{width}] {output}) {{
        {output} = Gather(table, input_ids) }}"""
    table = rng.standard_normal((len(WORDS), width), np.float32)
    save_model(path, graph, {"table": table})
    save_tokenizer(Path(path).parent)
    return table
