"""The first two recipes of docs/recipes.md in PyTorch: python in_pytorch.py images|texts, in their folder."""

import csv
import sys
from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from materials import pretrained_resnet
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms
from workloads import fold_norms

Batches = Iterable[tuple[tuple[torch.Tensor, ...], torch.Tensor]]


def accuracy(model: nn.Module, batches: Batches) -> float:
    with torch.inference_mode():
        return torch.cat([model(*inputs).argmax(1) == labels for inputs, labels in batches]).float().mean().item()


def fine_tune(
    model: nn.Module, head: nn.Linear, training: DataLoader, test: DataLoader, epochs: int, rate: float
) -> None:
    """In evaluation mode, as an export is: no dropout, and frozen statistics."""
    nn.init.zeros_(head.bias)
    new = set(head.parameters())
    groups = [
        {"params": [p for p in model.parameters() if p not in new]},
        {"params": list(head.parameters()), "lr": 1e-3},
    ]
    optimizer = torch.optim.AdamW(groups, lr=rate, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(training))
    print(f"validation before training: accuracy {accuracy(model.eval(), test):.2%}")
    for epoch in range(1, epochs + 1):
        for inputs, labels in training:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(*inputs), labels).backward()
            optimizer.step()
            schedule.step()
        print(f"validation after epoch {epoch}: accuracy {accuracy(model, test):.2%}")
    torch.save(model.state_dict(), "tuned.pt")


def images() -> None:
    model = pretrained_resnet()
    fold_norms(model)
    model.fc = nn.Linear(512, 10)
    model.requires_grad_(True).to(memory_format=torch.channels_last)
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    prepare = transforms.Compose([transforms.Resize((64, 64)), transforms.ToTensor(), normalize])

    def collate(rows: list[tuple[torch.Tensor, int]]) -> tuple[tuple[torch.Tensor], torch.Tensor]:
        pixels, labels = torch.utils.data.default_collate(rows)
        return (pixels.contiguous(memory_format=torch.channels_last),), labels

    def loader(name: str) -> DataLoader:
        return DataLoader(datasets.ImageFolder(f"garments/{name}", prepare), 32, name == "train", collate_fn=collate)

    fine_tune(model, model.fc, loader("train"), loader("test"), 2, 3e-5)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False
        )
        self.head = nn.Linear(384, 2)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        tokens = self.encoder(ids, mask).last_hidden_state
        return self.head((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def texts() -> None:
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file="minilm/tokenizer.json", pad_token="[PAD]")

    def collate(rows: list[dict[str, str]]) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
        batch = tokenizer(
            [row["text"] for row in rows], padding=True, truncation=True, max_length=48, return_tensors="pt"
        )
        return (batch["input_ids"], batch["attention_mask"]), torch.tensor(
            [int(row["label"] == "opinion") for row in rows]
        )

    def loader(name: str) -> DataLoader:
        rows = list(csv.DictReader(Path(f"{name}.csv").read_text(encoding="utf-8").splitlines()))
        return DataLoader(rows, 32, name == "train", collate_fn=collate)

    model = Classifier()
    fine_tune(model, model.head, loader("train"), loader("test"), 1, 3e-5)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    {"images": images, "texts": texts}[sys.argv[1]]()
