"""Ordinary exports are proved to keep their samples apart, since a model that is not loses micro-batches."""

import json
import subprocess

import pytest
import torch
import torchvision
import transformers
from toolchain import BUILD

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
TEXT = SMALL | {"vocab_size": 9, "pad_token_id": 0, "use_cache": False}
TOKENS = (torch.ones(3, 5, dtype=torch.int64), torch.ones(3, 5, dtype=torch.int64))
IMAGES = (torch.zeros(3, 3, 32, 32),)
SERIES = (torch.zeros(3, 5, 4),)


class Wrapped(torch.nn.Module):
    def __init__(self, inner, call):
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, x, mask=None):
        return self.call(self.inner, x, mask)


def text(family, head, **settings):
    config = getattr(transformers, f"{family}Config")(**TEXT, **settings)
    return Wrapped(getattr(transformers, family + head)(config), lambda m, x, mask: m(x, attention_mask=mask)[0])


def vit():
    config = transformers.ViTConfig(**SMALL, image_size=32, patch_size=16)
    return Wrapped(transformers.ViTForImageClassification(config), lambda m, x, _: m(x)[0])


def recurrent(kind):
    return Wrapped(kind(4, 3, 2, batch_first=True, bidirectional=True), lambda m, x, _: m(x)[0][:, -1])


def anchored_boxes(convolution, x, _):
    """Writes into slices in place, which exports as ScatterND, and keeps the best boxes."""
    y = convolution(torch.nn.functional.interpolate(x, scale_factor=2.0))
    y = y.view(x.shape[0], 2, 6, 4, 4).permute(0, 1, 3, 4, 2).sigmoid()
    y[..., 0:2] = y[..., 0:2] * 2 + torch.arange(4.0)[:, None]
    y = y.reshape(x.shape[0], -1, 6)
    return y.gather(1, y[..., 4].topk(3)[1][..., None].expand(-1, -1, 6))


def encoder(batch_first):
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=batch_first)
    return Wrapped(layer, lambda m, x, _: m(x))


MODELS = {
    "resnet": (lambda: torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4), IMAGES),
    "mobilenet": (lambda: torchvision.models.mobilenet_v3_small(width_mult=0.25, num_classes=2), IMAGES),
    "vit": (vit, IMAGES),
    "detector": (lambda: Wrapped(torch.nn.Conv2d(3, 12, 16, 16), anchored_boxes), IMAGES),
    "bert": (lambda: text("Bert", "ForSequenceClassification"), TOKENS),
    "roberta": (lambda: text("Roberta", "Model"), TOKENS),
    "gpt2": (lambda: text("GPT2", "ForSequenceClassification"), TOKENS),
    "llama": (lambda: text("Llama", "ForCausalLM", num_key_value_heads=1), TOKENS),
    "lstm": (lambda: recurrent(torch.nn.LSTM), SERIES),
    "gru": (lambda: recurrent(torch.nn.GRU), SERIES),
    "encoder": (lambda: encoder(batch_first=True), SERIES),
}


def proved_axes(model, inputs, path, dynamo=False):
    names = [f"x{i}" for i in range(len(inputs))]
    free = {} if dynamo else {"dynamic_axes": {name: {0: "N"} for name in names}}
    torch.onnx.export(model.eval(), inputs, path, input_names=names, dynamo=dynamo, opset_version=18, **free)
    printed = subprocess.check_output([BUILD / "tests/print_batch_axes", path, "3", "5"], text=True)
    return None if printed == "unproved\n" else json.loads(printed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name, dynamo", [*((name, False) for name in MODELS), ("bert", True)])
def test_samples_are_proved_independent(name, dynamo, tmp_path):
    make, inputs = MODELS[name]
    assert proved_axes(make(), inputs, tmp_path / "m.onnx", dynamo) == [0]


@pytest.mark.filterwarnings("ignore")
def test_an_encoder_that_attends_across_the_batch_is_not(tmp_path):
    assert proved_axes(encoder(batch_first=False), SERIES, tmp_path / "m.onnx") is None
