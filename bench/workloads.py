"""The benchmark's models, as PyTorch modules with seeded random weights, and their ONNX exports."""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

CLASSES = 10


class TextClassifier(nn.Module):
    """all-MiniLM-L6-v2's architecture, from token ids to logits."""

    def __init__(self) -> None:
        super().__init__()
        import transformers

        sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6, "num_attention_heads": 12}
        no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        config = transformers.BertConfig(num_labels=CLASSES, **sizes, **no_dropout)
        self.encoder = transformers.BertForSequenceClassification(config)

    def forward(self, x: Tensor) -> Tensor:
        return self.encoder(input_ids=x).logits


class VisionTransformer(nn.Module):
    """ViT-Tiny with 16-pixel patches."""

    def __init__(self) -> None:
        super().__init__()
        import transformers

        sizes = {"hidden_size": 192, "intermediate_size": 768, "num_hidden_layers": 12, "num_attention_heads": 3}
        self.encoder = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=CLASSES, **sizes))

    def forward(self, x: Tensor) -> Tensor:
        return self.encoder(pixel_values=x).logits


class Recurrent(nn.Module):
    """Two LSTM layers, classified by the last step."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.LSTM(128, 256, num_layers=2, batch_first=True)
        self.head = nn.Linear(256, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x)[0][:, -1])


def _two_convolutions(inputs: int, outputs: int) -> nn.Module:
    first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
    return nn.Sequential(first, nn.BatchNorm2d(outputs), nn.ReLU(), second, nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    """Four levels, 32 to 256 channels, with a class for each pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(_two_convolutions(*pair) for pair in [(3, 32), (32, 64), (64, 128), (128, 256)])
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in (128, 64, 32))
        self.up = nn.ModuleList(_two_convolutions(2 * width, width) for width in (128, 64, 32))
        self.head = nn.Conv2d(32, CLASSES, 1)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.down[0](x)]
        for block in self.down[1:]:
            levels.append(block(nn.functional.max_pool2d(levels[-1], 2)))
        x = levels.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([levels.pop(), enlarge(x)], 1))
        return self.head(x)


def _classifier(*widths: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return [*layers, nn.Linear(widths[-1], CLASSES)]


def _small_cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for channels in [(1, 32), (32, 64)]:
        layers += [nn.Conv2d(*channels, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), *_classifier(64 * 7 * 7, 128))


def _torchvision(name: str, **options: float | None) -> nn.Module:
    import torchvision

    return torchvision.models.get_model(name, num_classes=CLASSES, **options)


class DeepLab(nn.Module):
    """DeepLabV3 on MobileNetV3-Large, with a class for each pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.segmenter = _torchvision("deeplabv3_mobilenet_v3_large", weights_backbone=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.segmenter(x)["out"]


def _silu_convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.BatchNorm2d(outputs), nn.SiLU())


class Detector(nn.Module):
    """One stage, for 320 pixels. It gives the first frame's boxes that pass a threshold and then NMS."""

    def __init__(self) -> None:
        super().__init__()
        layers = [_silu_convolution(3, 16, 3, 2)]
        for width in (32, 64, 128):
            layers += [_silu_convolution(width // 2, width, 3, 2), _silu_convolution(width, width, 1)]
            layers += [_silu_convolution(width, width, 3), _silu_convolution(width, width, 1)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(128, 4 + CLASSES, 1), nn.BatchNorm2d(4 + CLASSES))

    def forward(self, x: Tensor) -> Tensor:
        import torchvision

        cells = self.layers(x)[0].flatten(1).T.sigmoid()
        grid = torch.cartesian_prod(torch.arange(20.0), torch.arange(20.0))
        boxes = 16 * torch.cat([grid - 4 * cells[:, :2], grid + 4 * cells[:, 2:4]], 1)
        scores, classes = cells[:, 4:].max(1)
        found = torch.cat([boxes, scores[:, None], classes[:, None].float()], 1)[scores > 0.85]
        return found[torchvision.ops.nms(found[:, :4], found[:, 4], 0.5)]


@dataclass(frozen=True)
class Workload:
    make: Callable[[], nn.Module]
    sample_shape: tuple[int, ...]
    batch_size: int
    vocabulary: int = 0
    label_shape: tuple[int, ...] = ()
    # The newer exporter unrolls a recurrence, or fixes its batch.
    dynamo: bool = True

    def inputs(self, rows: int) -> Tensor:
        shape = (rows, *self.sample_shape)
        return torch.randint(1, self.vocabulary, shape) if self.vocabulary else torch.randn(shape)

    def labels(self, rows: int) -> Tensor:
        return torch.randint(CLASSES, (rows, *self.label_shape))


IMAGE = (3, 224, 224)
WORKLOADS = {
    "mlp": Workload(lambda: nn.Sequential(*_classifier(784, 256, 128)), (784,), 64),
    "cnn": Workload(_small_cnn, (1, 28, 28), 64),
    "resnet18": Workload(lambda: _torchvision("resnet18"), IMAGE, 16),
    "mobilenet_v2": Workload(lambda: _torchvision("mobilenet_v2", dropout=0), IMAGE, 16),
    "minilm": Workload(TextClassifier, (128,), 16, vocabulary=30000),
    "vit": Workload(VisionTransformer, IMAGE, 16),
    "lstm": Workload(Recurrent, (64, 128), 32, dynamo=False),
    "unet": Workload(UNet, (3, 128, 128), 8, label_shape=(128, 128)),
}
# These would take too long in the tests.
FURTHER_WORKLOADS = {
    "efficientnet_b0": Workload(lambda: _torchvision("efficientnet_b0", dropout=0), IMAGE, 8, dynamo=False),
    "convnext_tiny": Workload(lambda: _torchvision("convnext_tiny", layer_scale=0.1), IMAGE, 4, dynamo=False),
    "resnext50": Workload(lambda: _torchvision("resnext50_32x4d"), IMAGE, 4, dynamo=False),
    "deeplabv3": Workload(DeepLab, (3, 320, 320), 4, label_shape=(320, 320), dynamo=False),
    "tiny": Workload(lambda: nn.Sequential(*_classifier(16, 32), nn.Softmax(1)), (16,), 16, dynamo=False),
    "detector": Workload(Detector, (3, 320, 320), 8, dynamo=False),
    # Not a model: it measures what the machine can do.
    "product": Workload(lambda: nn.Linear(2048, 2048), (2048,), 2),
}


def _named(name: str) -> Workload:
    return (WORKLOADS | FURTHER_WORKLOADS)[name]


def fold_norms(model: nn.Module) -> None:
    """An export folds each BatchNorm into its convolution. So must the peer, to train the same graph."""
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (name, layer), (next_name, following) in zip(children, children[1:], strict=False):
            if isinstance(layer, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
                parent.add_module(name, nn.utils.fuse_conv_bn_eval(layer, following))
                parent.add_module(next_name, nn.Identity())


@torch.no_grad()
def build(name: str) -> nn.Module:
    """The model, with statistics that fit its activations, and no two equal tensors for an exporter to merge."""
    torch.manual_seed(0)
    workload = _named(name)
    model, sample = workload.make(), workload.inputs(8)
    for vector in (weight for weight in model.parameters() if weight.ndim == 1):
        vector.add_(torch.randn_like(vector), alpha=0.02)
    for norm in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
        norm.momentum = 1.0
    model.train()(sample)
    fold_norms(model.eval())
    # Folding makes a bias where there was none, and leaves it frozen. In the export it is a weight like any other.
    return model.requires_grad_(True)


def export(model: nn.Module, sample: Tensor, path: Path, dynamo: bool) -> None:
    """Through either of PyTorch's exporters, with a free batch axis."""
    if dynamo:
        options = {"dynamic_shapes": [{0: torch.export.Dim("batch")}], "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": {"x": {0: "batch"}, "logits": {0: "batch"}}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (sample,), path, input_names=["x"], output_names=["logits"], dynamo=dynamo, **options)


def step_flops(model: nn.Module, inputs: Tensor) -> int:
    """Three times the forward pass, since PyTorch's counter overcounts the gradients of grouped convolutions."""
    # Fused attention and LSTM kernels are invisible to the counter.
    with (
        FlopCounterMode(display=False) as counter,
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
    ):
        model(inputs[:1])
    return 3 * len(inputs) * counter.get_total_flops()


def write_files(name: str, folder: Path) -> None:
    """NAME.onnx, NAME.pt for the peer, NAME.npz with one batch, and NAME.json with its arithmetic."""
    workload, model = _named(name), build(name)
    inputs = workload.inputs(workload.batch_size)
    export(model, inputs, folder / f"{name}.onnx", workload.dynamo)
    torch.save(model, folder / f"{name}.pt")
    np.savez(folder / f"{name}.npz", x=inputs.numpy(), y=workload.labels(workload.batch_size).numpy())
    (folder / f"{name}.json").write_text(json.dumps({"step_flops": step_flops(model, inputs)}))


if __name__ == "__main__":
    import workloads  # by its own name, so that the pickled classes can be found again

    for chosen in sys.argv[2:]:
        workloads.write_files(chosen, Path(sys.argv[1]))
