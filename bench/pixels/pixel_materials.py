"""Writes the models and the data of docs/pixels.md, as a user might have them."""

import gzip
import warnings
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import nn

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
GARMENTS = {1: "trouser", 2: "pullover", 9: "boot"}
SIDE = 64


def convolutions(inputs: int, outputs: int) -> nn.Module:
    def layer(width: int) -> list[nn.Module]:
        return [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(*layer(inputs), *layer(outputs))


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (8, 16, 32, 64)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(convolutions, (3, *widths), widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.join = nn.ModuleList(convolutions(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for up, join, skip in zip(self.up, self.join, skips[-2::-1], strict=True):
            x = join(torch.cat([skip, up(x)], 1))
        return self.head(x)


class Restorer(nn.Module):
    """A few convolutions, whose result is added to the picture."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        hidden = [layer for inputs in (3, 24, 24) for layer in (nn.Conv2d(inputs, 24, 3, padding=1), nn.ReLU())]
        self.layers = nn.Sequential(*hidden, nn.Conv2d(24, 3 * scale**2, 3, padding=1), nn.PixelShuffle(scale))
        self.scale = scale

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x) + (x if self.scale == 1 else nn.functional.interpolate(x, None, self.scale, "bilinear"))


def deeplab() -> nn.Module:
    """torchvision's, with a backbone that has seen ImageNet."""
    model = torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None, aux_loss=True)
    weights = safetensors.torch.load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    model.backbone.load_state_dict({name: weight for name, weight in weights.items() if not name.startswith("fc.")})
    return model


MODELS = {"unet": UNet, "deeplab": deeplab, "denoiser": lambda: Restorer(1), "upscaler": lambda: Restorer(2)}


def export(model: nn.Module, path: Path) -> None:
    free = {0: "batch", 2: "height", 3: "width"}
    names = {"input_names": ["image"], "output_names": ["out"], "dynamic_axes": {"image": free, "out": {0: "batch"}}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model.eval(), (torch.zeros(1, 3, SIDE, SIDE),), path, dynamo=False, **names)


def save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_scenes(folder: Path, rng: np.random.Generator) -> None:
    """Two of Fashion-MNIST's items in random colours, on a smooth ground."""
    pixels, labels = (
        np.frombuffer(gzip.decompress((FASHION_MNIST / f"t10k-{part}-ubyte.gz").read_bytes()), np.uint8, offset=offset)
        for part, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    rows = iter(np.flatnonzero(np.isin(labels, list(GARMENTS))))
    for split, count in (("train", 200), ("val", 40)):
        for number in range(count):
            ground = Image.fromarray(rng.integers(0, 110, (4, 4, 3), np.uint8))
            picture = np.array(ground.resize((SIDE, SIDE)))
            mask: np.ndarray = np.zeros((SIDE, SIDE), np.uint8)
            for row in (next(rows), next(rows)):
                item = pixels.reshape(-1, 28, 28)[row]
                top, left = rng.integers(0, SIDE - 28, 2)
                place, shape = np.s_[top : top + 28, left : left + 28], item > 20
                picture[place][shape] = (110 + item[shape, None] * rng.uniform(0.1, 0.55, 3)).astype(np.uint8)
                mask[place][shape] = 1 + list(GARMENTS).index(labels[row])
            save(folder / split / "images" / f"{number}.png", picture)
            save(folder / split / "masks" / f"{number}.png", mask)
    (folder / "classes.txt").write_text("\n".join(["ground", *GARMENTS.values()]))


def write_pairs(folder: Path, rng: np.random.Generator) -> None:
    """Tiles of scikit-learn's two photos, with noise in one data set and at half their size in another."""
    tiles = [
        photo[top : top + 128, left : left + 128]
        for photo in load_sample_images().images
        for top in range(0, 384, 128)
        for left in range(0, 640, 128)
    ]
    for number, tile in enumerate(tiles):
        noisy = np.clip(tile + rng.normal(0, 25, tile.shape), 0, 255).astype(np.uint8)
        for name, given in (("noisy", noisy), ("small", np.array(Image.fromarray(tile).resize((64, 64))))):
            split = folder / name / ("val" if number % 6 == 1 else "train")
            save(split / "inputs" / f"{number}.png", given)
            save(split / "targets" / f"{number}.png", tile)


def prepare(folder: Path, model: str) -> None:
    if not (folder / "small").exists():
        write_scenes(folder / "scenes", np.random.default_rng(0))
        write_pairs(folder, np.random.default_rng(0))
    if not (folder / f"{model}.onnx").exists():
        torch.manual_seed(0)
        export(MODELS[model](), folder / f"{model}.onnx")
