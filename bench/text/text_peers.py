"""The peers' side of text_bench.py. Each prints its losses, its steps' seconds and its scores as JSON."""

import csv
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TAGGER = "dslim/bert-base-NER"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

Result = dict[str, Any]


def rows_of(path: str) -> list[list[str]]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def in_batches(rows: list, size: int) -> list[list]:
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def train(weights: Iterable[torch.Tensor], batches: list, loss_of: Callable, rate: float) -> Result:
    """The batches are made already, so only the steps are timed."""
    optimizer = torch.optim.AdamW([w for w in weights if w.requires_grad], rate, weight_decay=0, fused=True)
    result: Result = {"losses": [], "seconds": []}
    for batch in batches:
        start = time.perf_counter()
        loss = loss_of(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        result["seconds"].append(time.perf_counter() - start)
        result["losses"].append(loss.item())
    return result


def start_as_burnish_does(layer: torch.nn.Linear) -> list[str]:
    """Copies the new last layer of start.onnx, and gives its classes."""
    import onnx

    model = onnx.load("start.onnx")
    classes = json.loads(next(entry.value for entry in model.metadata_props if entry.key == "class_names"))
    shapes = [list(layer.weight.shape), list(layer.weight.T.shape)]
    (stored,) = (tensor for tensor in model.graph.initializer if list(tensor.dims) in shapes)
    weight = torch.tensor(onnx.numpy_helper.to_array(stored))
    layer.weight.data = weight if weight.shape == layer.weight.shape else weight.T.contiguous()
    layer.bias.data.zero_()
    return classes


def classify(rate: float, batch_size: int) -> Result:
    encoder = transformers.AutoModel.from_pretrained(MINILM, add_pooling_layer=False).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    rows = rows_of("labelled.csv")
    head = torch.nn.Linear(encoder.config.hidden_size, len({label for _, label in rows}))
    classes = start_as_burnish_does(head)
    batches = [
        (
            tokenizer([text for text, _ in batch], padding=True, return_tensors="pt"),
            [classes.index(c) for _, c in batch],
        )
        for batch in in_batches(rows, batch_size)
    ]

    def loss_of(batch: tuple) -> torch.Tensor:
        mask = batch[0]["attention_mask"][..., None]
        pooled = (encoder(**batch[0])[0] * mask).sum(1) / mask.sum(1)
        return torch.nn.functional.cross_entropy(head(pooled), torch.tensor(batch[1]))

    return train([*encoder.parameters(), *head.parameters()], batches, loss_of, rate)


def embed(rate: float, batch_size: int) -> Result:
    from sentence_transformers import SentenceTransformer, losses

    model = SentenceTransformer(MINILM, device="cpu").eval()
    loss = losses.MultipleNegativesRankingLoss(model)
    batches = [
        [model.tokenize(list(texts)) for texts in zip(*batch, strict=True)]
        for batch in in_batches(rows_of("pairs.csv"), batch_size)
    ]
    result = train(model.parameters(), batches, lambda features: loss(features, None), rate)
    queries, documents = (model.encode(list(texts)) for texts in zip(*rows_of("test_pairs.csv"), strict=True))
    cosines = queries @ documents.T
    return result | {"mrr": float(np.mean(1 / (cosines >= np.diag(cosines)[:, None]).sum(1)))}


def tagged_sentences(path: str) -> list[tuple]:
    blocks = Path(path).read_text(encoding="utf-8").strip().split("\n\n")
    return [tuple(zip(*(line.split("\t") for line in block.split("\n")), strict=True)) for block in blocks]


def tag(rate: float, batch_size: int) -> Result:
    from seqeval.metrics import f1_score

    sentences = tagged_sentences("train.conll")
    count = 1 + 2 * len({name[2:] for _, names in sentences for name in names if name != "O"})
    kind = transformers.AutoModelForTokenClassification
    model = kind.from_pretrained(TAGGER, num_labels=count, ignore_mismatched_sizes=True).eval()
    tokenizer, classes = transformers.AutoTokenizer.from_pretrained(TAGGER), start_as_burnish_does(model.classifier)

    def encoded(batch: list[tuple]) -> dict[str, torch.Tensor]:
        inputs = tokenizer([list(w) for w, _ in batch], is_split_into_words=True, padding=True, return_tensors="pt")
        labels = torch.full_like(inputs["input_ids"], -100)
        for row, (_, names) in enumerate(batch):
            for word, name in enumerate(names):
                if tokens := inputs.word_to_tokens(row, word):
                    labels[row, tokens.start] = classes.index(name)
        return {**inputs, "labels": labels}

    batches = [encoded(batch) for batch in in_batches(sentences, batch_size)]
    result = train(model.parameters(), batches, lambda batch: model(**batch).loss, rate)
    truth, guesses = [], []
    for batch in map(encoded, in_batches(sorted(tagged_sentences("test.conll"), key=lambda s: len(s[0])), batch_size)):
        with torch.no_grad():
            for labels, best in zip(batch["labels"], model(**batch).logits.argmax(-1), strict=True):
                truth.append([classes[i] for i in labels[labels >= 0]])
                guesses.append([classes[i] for i in best[labels >= 0]])
    return result | {"f1": f1_score(truth, guesses)}


def lora(rate: float, checkpoints: bool) -> Result:
    import peft

    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32, use_cache=False)
    if checkpoints:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=8, target_modules="all-linear")).train()
    batches = list(torch.tensor(np.load("tokens.npz")["input_ids"])[:, None])
    return train(model.parameters(), batches, lambda ids: model(input_ids=ids, labels=ids).loss, rate)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    job: Callable[..., Result] = {"classify": classify, "embed": embed, "tag": tag, "lora": lora}[sys.argv[1]]  # type: ignore[assignment]
    print(json.dumps(job(float(sys.argv[2]), int(sys.argv[3]))))
