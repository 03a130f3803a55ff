"""gpu.py's row for a LoRA step beside PEFT's. Run by itself, it exports the model whose folder it is given.

A GPU host may have no network, and a step's time does not depend on the weights' values. So they are random.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

RANK = 8
RATE = 1e-4
SMOLLM2_135M = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
}
TINY = dict(zip(SMOLLM2_135M, (4096, 48, 32, 1, 3, 1), strict=True))

# Each one's sizes, and its batch as texts and tokens.
LANGUAGE_MODELS = {"smollm2": (SMOLLM2_135M, (4, 512)), "smollm2-tiny": (TINY, (2, 16))}


def language_model(name: str) -> Any:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.LlamaConfig(**LANGUAGE_MODELS[name][0], tie_word_embeddings=True, use_cache=False)
    config.architectures = ["LlamaForCausalLM"]
    return transformers.LlamaForCausalLM(config).eval()


def export(folder: Path) -> None:
    """As Optimum does: with the TorchScript exporter, and the names of the model's own modules."""
    import torch

    model = language_model(folder.name)
    forward = model.forward
    model.forward = lambda ids, mask: forward(input_ids=ids, attention_mask=mask).logits
    model.config.save_pretrained(folder)
    names = ["input_ids", "attention_mask"]
    free = {name: {0: "batch", 1: "length"} for name in [*names, "logits"]}
    with warnings.catch_warnings(action="ignore"):
        inputs = tuple(torch.ones(2, 5, dtype=torch.int64) for _ in names)
        ports = {"input_names": names, "output_names": ["logits"], "dynamic_axes": free}
        torch.onnx.export(model, inputs, folder / "model.onnx", dynamo=False, opset_version=18, **ports)
    batch = LANGUAGE_MODELS[folder.name][1]
    np.savez(f"{folder}.npz", input_ids=np.random.default_rng(0).integers(0, model.config.vocab_size, batch))
    folder.with_suffix(".json").write_text(json.dumps(LANGUAGE_MODELS[folder.name]))


def lora_options(folder: Path) -> dict[str, object]:
    """For burnish, to train what PEFT's all-linear does."""
    texts = LANGUAGE_MODELS[folder.name][1][0]
    return {"data": f"{folder}.npz", "lora": RANK, "train-only": "*_proj.*", "lr": RATE, "batch-size": texts}


class PeftSteps:
    """Eager, with fused Adam. In bf16 the frozen weights are bfloat16, so that autocast need not convert them."""

    def __init__(self, folder: Path, device: str, precision: str) -> None:
        import peft
        import torch

        torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
        base = language_model(folder.name).to(device, torch.bfloat16 if precision == "bf16" else torch.float32)
        self._model = peft.get_peft_model(base, peft.LoraConfig(r=RANK, lora_alpha=RANK, target_modules="all-linear"))
        trained = [weight for weight in self._model.parameters() if weight.requires_grad]
        self.trained_count = sum(weight.numel() for weight in trained)
        self._optimizer = torch.optim.Adam(trained, RATE, fused=True)
        self._ids = torch.from_numpy(np.load(f"{folder}.npz")["input_ids"]).to(device)
        self._autocast = torch.autocast(self._ids.device.type, torch.bfloat16, enabled=precision == "bf16")

    def __call__(self, steps: int) -> list[float]:
        seconds = []
        for _ in range(steps):
            start = time.perf_counter()
            self._optimizer.zero_grad()
            with self._autocast:
                loss = self._model(input_ids=self._ids, labels=self._ids).loss
            loss.backward()
            self._optimizer.step()
            loss.item()
            seconds.append(time.perf_counter() - start)
        return seconds


if __name__ == "__main__":
    export(Path(sys.argv[1], sys.argv[2]))
