"""Published models: how to get each as an ONNX file, an input for it, and its PyTorch original."""

import dataclasses
from collections.abc import Callable

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download


class FirstOutput(torch.nn.Module):
    """Takes the named inputs in order, and gives one tensor."""

    def __init__(self, model, names, **fixed):
        super().__init__()
        self.model, self.names, self.fixed = model, names, fixed

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.fixed)[0]


@dataclasses.dataclass
class RealModel:
    inputs: dict[str, np.ndarray]
    original: Callable[[], torch.nn.Module] | None = None
    published: tuple[str, str] | None = None  # a repository and an ONNX file in it
    fixed: dict[str, object] = dataclasses.field(default_factory=dict)
    optimize: bool = True

    def module(self):
        return FirstOutput(self.original().float(), list(self.inputs), **self.fixed).eval()

    def tensors(self):
        return tuple(map(torch.from_numpy, self.inputs.values()))

    def onnx_file(self, export_path):
        if self.published:
            return hf_hub_download(*self.published)
        if not export_path.exists():
            names = list(self.inputs)
            program = torch.onnx.export(
                self.module(), self.tensors(), input_names=names, optimize=self.optimize, verbose=False
            )
            partial = export_path.with_suffix(".partial")
            program.save(partial, external_data=False)
            partial.rename(export_path)
        return str(export_path)


def _pretrained(kind, name):
    return lambda: getattr(transformers, kind).from_pretrained(name)


_rng = np.random.default_rng(0)


def _normal(*shape):
    return _rng.standard_normal(shape, dtype=np.float32)


_whisper = _pretrained("WhisperForConditionalGeneration", "openai/whisper-tiny")

MODELS = {
    "all-MiniLM-L6-v2": RealModel(
        {
            "input_ids": _rng.integers(1000, 30000, (2, 32)),
            "attention_mask": (np.arange(32) < [[32], [20]]).astype(np.int64),
            "token_type_ids": np.zeros((2, 32), np.int64),
        },
        _pretrained("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
        published=("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    ),
    "distilgpt2": RealModel(
        {"input_ids": _rng.integers(0, 50000, (1, 32))},
        _pretrained("AutoModelForCausalLM", "distilbert/distilgpt2"),
        fixed={"use_cache": False},
    ),
    # The optimiser would fold the batch norms into the filters, which could then not be compared.
    "resnet-50": RealModel(
        {"pixel_values": _normal(1, 3, 224, 224)},
        _pretrained("AutoModelForImageClassification", "microsoft/resnet-50"),
        optimize=False,
    ),
    "vit-base": RealModel(
        {"pixel_values": _normal(1, 3, 224, 224)},
        _pretrained("AutoModelForImageClassification", "google/vit-base-patch16-224"),
    ),
    "whisper-tiny-encoder": RealModel({"input_features": _normal(1, 80, 3000)}, lambda: _whisper().model.encoder),
    "whisper-tiny-decoder": RealModel(
        {"input_ids": _rng.integers(0, 50000, (1, 16)), "encoder_hidden_states": _normal(1, 1500, 384)},
        lambda: _whisper().model.decoder,
        fixed={"use_cache": False},
    ),
    # The scales are of the noise, the speed and the noise in the durations.
    "piper": RealModel(
        {
            "input": _rng.integers(1, 120, (1, 40)),
            "input_lengths": np.array([40]),
            "scales": np.array([0, 1, 0], np.float32),
        },
        published=("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    ),
}
