"""Writes the models and the data of docs/recipes.md, as a user might have them."""

import csv
import gzip
import random
import shutil
import warnings
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image

GARMENTS = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
TRAINING_ROWS, TEST_ROWS = 2000, 2000


def pretrained_resnet() -> torch.nn.Module:
    model = torchvision.models.resnet18()
    model.load_state_dict(safetensors.torch.load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model.eval()


def export(model: torch.nn.Module, inputs: dict[str, torch.Tensor], free: dict[int, str], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    axes = {name: free for name in inputs} | {"logits": {0: "batch"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        names = {"input_names": list(inputs), "output_names": ["logits"], "dynamic_axes": axes}
        torch.onnx.export(model.eval(), tuple(inputs.values()), path, dynamo=False, **names)


def write_images(folder: Path, fashion_mnist: Path) -> None:
    export(
        pretrained_resnet(),
        {"image": torch.zeros(1, 3, 64, 64)},
        {0: "batch", 2: "height", 3: "width"},
        folder / "resnet18.onnx",
    )
    for prefix, name, count in (("train", "train", TRAINING_ROWS), ("t10k", "test", TEST_ROWS)):
        pixels, labels = (
            gzip.decompress((fashion_mnist / f"{prefix}-{part}-ubyte.gz").read_bytes())
            for part in ("images-idx3", "labels-idx1")
        )
        images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
        for row in range(count):
            path = folder / "garments" / name / GARMENTS[labels[8 + row]] / f"{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[row]).save(path)


def sentences(subjectivity: Path, kind: str) -> list[str]:
    return [line.strip() for line in (subjectivity / f"{kind}.tok.gt9.5000").read_text(encoding="utf-8").splitlines()]


def write_texts(folder: Path, subjectivity: Path) -> None:
    (folder / "minilm").mkdir(parents=True, exist_ok=True)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / "minilm" / Path(name).name)
    rows = [
        (text, label)
        for kind, label in (("plot", "fact"), ("quote", "opinion"))
        for text in sentences(subjectivity, kind)
    ]
    random.Random(0).shuffle(rows)
    for name, part in (("train", rows[:TRAINING_ROWS]), ("test", rows[-TEST_ROWS:])):
        with open(folder / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *part])


class Logits(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gpt = transformers.AutoModelForCausalLM.from_pretrained(
            "distilbert/distilgpt2", attn_implementation="eager"
        )

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.gpt(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits


def write_language(folder: Path, subjectivity: Path) -> None:
    (folder / "distilgpt2").mkdir(parents=True, exist_ok=True)
    ids = torch.ones(2, 8, dtype=torch.int64)
    free = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=1024)}
    torch.onnx.export(
        Logits().eval(),
        (ids, ids.clone()),
        folder / "distilgpt2/model.onnx",
        output_names=["logits"],
        dynamic_shapes=(free, free),
        verbose=False,
    )
    shutil.copyfile(hf_hub_download("distilbert/distilgpt2", "tokenizer.json"), folder / "distilgpt2/tokenizer.json")
    (folder / "reviews.txt").write_text("\n".join(sentences(subjectivity, "quote")[:600]), encoding="utf-8")
