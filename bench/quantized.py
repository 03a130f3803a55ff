"""Times quantised files in burnish and in ONNX Runtime, in turns on the same inputs."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import burnish
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from measure import HERE, Contender, alternate

MODELS = ["resnet18", "efficientnet_b0", "minilm"]
TOKENS = 128
Inputs = dict[str, np.ndarray]


def inputs_for(name: str, batch_size: int) -> Inputs:
    random = np.random.default_rng(0)
    if name != "minilm":
        return {"x": random.standard_normal((batch_size, 3, 224, 224), np.float32)}
    ids = random.integers(1000, 30000, (batch_size, TOKENS))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def write_quantized(name: str, path: Path) -> None:
    """torchvision's model with seeded weights, as ONNX Runtime's quantiser writes it: QDQ, by channel."""
    import torch
    import torchvision
    import workloads
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        left = [inputs_for(name, 2)]

        def get_next(self) -> Inputs | None:
            return self.left.pop() if self.left else None

    torch.manual_seed(0)
    model, sample = torchvision.models.get_model(name), torch.from_numpy(inputs_for(name, 4)["x"])
    for norm in (layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)):
        norm.momentum = 1.0
    with torch.no_grad():
        # The exporter would merge equal biases, which the quantiser then leaves in float.
        for vector in (weight for weight in model.parameters() if weight.ndim == 1):
            vector.add_(torch.randn_like(vector), alpha=0.02)
        model.train()(sample)
    floats = path.with_suffix(".float.onnx")
    workloads.export(model.eval(), sample[:1], floats, dynamo=False)
    # With signed activations, which are the default, ONNX Runtime is far slower on x86.
    quantization.quantize_static(
        floats, path, Samples(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    floats.unlink()


def file_of(name: str, folder: Path) -> Path:
    if name == "minilm":
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    path = folder / f"{name}-qdq.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_quantized(name, path)
    return path


def timed(name: str, run: Callable[[], object]) -> Contender:
    def seconds() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return Contender(name, lambda steps: [seconds() for _ in range(steps)])


def compare(name: str, arguments: argparse.Namespace) -> None:
    path = file_of(name, arguments.folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    session, model = onnxruntime.InferenceSession(path, options), burnish.load(path, arguments.threads)
    for batch_size in arguments.batch_sizes:
        inputs = inputs_for(name, batch_size)
        ours = timed("burnish", lambda inputs=inputs: model.run(inputs))  # type: ignore[misc]
        theirs = timed("ONNX Runtime", lambda inputs=inputs: session.run(None, inputs))  # type: ignore[misc]
        alternate([ours, theirs], arguments.rounds)
        print(f"| {name} | {batch_size} | {ours} | {theirs} | **{theirs.seconds / ours.seconds:.2f}** |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/quantized-bench")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| model | batch | burnish | ONNX Runtime | times |\n|---|---|---|---|---|")
    for name in arguments.models:
        compare(name, arguments)


if __name__ == "__main__":
    main()
