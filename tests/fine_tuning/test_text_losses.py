"""Language models and embedding models."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
from cli_support import burnish, logged_losses, rejects
from torch import nn
from torch.nn import functional
from tuning_support import agrees, descent, export, function, sgd_losses

WORDS = ["[UNK]", "red", "green", "blue", "fox", "frog", "whale", "runs", "jumps", "swims"]
PAIRS = [("red fox", "runs"), ("green frog", "jumps jumps jumps"), ("blue blue whale", "swims"), ("fox", "red runs")]


@pytest.fixture
def tokenizer():
    made = tokenizers.Tokenizer(
        tokenizers.models.WordPiece({word: i for i, word in enumerate(WORDS)}, unk_token="[UNK]")
    )
    made.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    made.save("tokenizer.json")
    made.enable_padding()

    def encode(texts):
        rows = made.encode_batch(list(texts))
        return torch.tensor([row.ids for row in rows]), torch.tensor([row.attention_mask for row in rows])

    return encode


def write_csv(header, rows):
    with open("data.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def with_cache(self, input_ids, attention_mask, position_ids, keys, values):
    """One layer of causal attention, with the inputs that an export for generation has."""
    x = self.words(input_ids) + self.places(position_ids)
    keys, values = torch.cat([keys[:, 0], self.key(x)], 1), torch.cat([values[:, 0], x], 1)
    allowed = (torch.arange(keys.shape[1]) <= position_ids[..., None]) & (attention_mask[:, None] == 1)
    return self.scores(x + (x @ keys.transpose(1, 2)).masked_fill(~allowed, -1e9).softmax(-1) @ values)


@pytest.mark.parametrize("data", ["data.csv", "data.npz", "labels.npz"])
def test_next_token_follows_pytorch_with_an_empty_cache(tokenizer, data):
    texts = [" ".join(pair) for pair in PAIRS]
    write_csv(["text"], [[text] for text in texts])
    ids, mask = tokenizer(texts)
    labels = ids.masked_fill(mask == 0, -100)
    if data == "labels.npz":
        labels[:, 1] = -100
    np.savez("data.npz", input_ids=ids, attention_mask=mask)
    np.savez("labels.npz", input_ids=ids, attention_mask=mask, labels=labels)
    model = function(
        with_cache, words=nn.Embedding(10, 4), places=nn.Embedding(16, 4), key=nn.Linear(4, 4), scores=nn.Linear(4, 10)
    )
    empty = torch.zeros(4, 1, 0, 4)
    inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": torch.arange(ids.shape[1]).repeat(4, 1)}
    free = {name: {0: "batch", 1: "length"} for name in [*inputs, "out"]} | {"attention_mask": {0: "batch", 1: "total"}}
    caches = {"past_key_values.0.key": empty, "past_key_values.0.value": empty.clone()}
    free |= {name: {0: "batch", 2: "past"} for name in caches}
    inputs |= caches
    export(model, "model.onnx", *inputs.values(), names=list(inputs), free=free)
    burnish(f"train model.onnx --data {data} --loss next-token {descent(3, 0.3)}")

    def loss():
        return functional.cross_entropy(model(*inputs.values())[:, :-1].transpose(1, 2), labels[:, 1:])

    np.testing.assert_allclose(logged_losses(), sgd_losses(model, loss, 3, 0.3), rtol=1e-5)
    agrees("tuned.onnx", **{name: tensor.numpy() for name, tensor in inputs.items()})


def test_contrastive_follows_pytorch(tokenizer):
    write_csv(["query", "answer"], PAIRS)
    model = function(
        lambda self, ids, mask: self.mix(self.words(ids)) + 0 * mask[..., None],
        words=nn.Embedding(10, 6),
        mix=nn.Linear(6, 6),
    )
    ids, mask = tokenizer(pair[0] for pair in PAIRS)
    free = {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask", "out")}
    export(model, "model.onnx", ids, mask, names=list(free)[:2], free=free)
    burnish(f"train model.onnx --data data.csv --loss contrastive {descent(3, 0.01)}")

    def embed(texts):
        ids, mask = tokenizer(texts)
        return functional.normalize((model(ids, mask) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))

    def loss():
        queries, answers = map(embed, zip(*PAIRS, strict=True))
        return functional.cross_entropy(20 * queries @ answers.T, torch.arange(4))

    np.testing.assert_allclose(logged_losses(), sgd_losses(model, loss, 3, 0.01), rtol=1e-4)
    agrees("tuned.onnx", input_ids=ids.numpy(), attention_mask=mask.numpy())
    np.savez("ids.npz", input_ids=ids, attention_mask=mask)
    rejects("train model.onnx --data ids.npz --loss contrastive --out bad.onnx", "columns of texts")


def test_python_takes_the_same_options_as_the_command(tokenizer):
    import burnish as package

    write_csv(["id", "text", "label"], [(f"row {i}", " ".join(pair), pair[0][0]) for i, pair in enumerate(PAIRS)])
    model = function(
        lambda self, ids, mask: self.mix(self.words(ids)).tanh() + 0 * mask[..., None],
        words=nn.Embedding(10, 6),
        mix=nn.Linear(6, 6),
    )
    free = {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask", "out")}
    export(model, "model.onnx", *tokenizer(["red fox"]), names=list(free)[:2], free=free)
    options = "--text-column text --max-length 3 --classes 4 --lora 2 --class-weights balanced --epochs 2"
    burnish(f"train model.onnx --data data.csv {options} --out command.onnx")
    loaded = package.load("model.onnx")
    same = {"text_column": "text", "max_length": 3, "classes": 4, "lora": 2, "class_weights": "balanced", "epochs": 2}
    loaded.train("data.csv", out="python.onnx", save_adapter="adapter.safetensors", **same)
    assert (loaded.classes, loaded.outputs) == (["b", "f", "g", "r"], ["logits"])
    again = package.load("model.onnx")
    again.load_adapter("adapter.safetensors")
    again.save("again.onnx")
    assert Path("python.onnx").read_bytes() == Path("command.onnx").read_bytes() == Path("again.onnx").read_bytes()
