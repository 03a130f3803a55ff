"""Compares burnish with ONNX Runtime and PyTorch on published models, which it downloads. Run by `make real-models`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import burnish
import numpy as np
import onnxruntime
import torch
from models import MODELS

OUTPUT_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-3
TIMING_ROUNDS = 5


def output_error(model, path, inputs):
    """The largest difference from ONNX Runtime, as a share of the output's largest element."""
    expected = onnxruntime.InferenceSession(path).run(None, inputs)
    pairs = list(zip(model.run(inputs).values(), expected, strict=True))
    if any(ours.shape != theirs.shape for ours, theirs in pairs):
        return np.inf
    return np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs])


def twins_of(parameter, weights):
    """The file's weights that hold this parameter, as it is or transposed. Exports rename, and untie."""
    views = (lambda array: array.reshape(parameter.shape), np.transpose)
    for name, weight in weights.items():
        if weight.size == parameter.size:
            view = next((view for view in views if np.array_equal(view(weight), parameter)), None)
            if view:
                yield name, view


def gradient_error(model, real):
    """The worst norm of a weight's difference from PyTorch's gradient, and the share of numbers compared."""
    module = real.module().requires_grad_()
    output = module(*real.tensors())
    cotangent = np.random.default_rng(1).standard_normal(output.shape, dtype=np.float32)
    output.backward(torch.from_numpy(cotangent))
    gradients = model.vjp(real.inputs, {model.outputs[0]: cotangent}, model.trainable)
    weights = {name: weight for name, weight in model.weights().items() if name in gradients}
    parameters = [parameter for parameter in module.parameters() if parameter.grad is not None]
    # Some gradients are zero but for rounding, such as that of the keys' bias.
    floor = 1e-4 * max(float(parameter.grad.norm()) for parameter in parameters)
    errors, compared = [], 0
    for parameter in parameters:
        parts = [view(gradients[name]) for name, view in twins_of(parameter.detach().numpy(), weights)]
        if parts:
            expected = parameter.grad.numpy()
            errors.append(np.linalg.norm(sum(parts) - expected) / max(np.linalg.norm(expected), floor))
            compared += parameter.numel() * len(parts)
    return np.max(errors), compared / sum(weight.size for weight in weights.values())


def seconds_to_first_result(path, inputs_path, threads):
    """The best of a few fresh processes for each runtime, taken in turn."""
    script = Path(__file__).with_name("first_result.py")
    times = {"burnish": [], "onnxruntime": []}
    for _ in range(TIMING_ROUNDS):
        for runtime, seconds in times.items():
            command = [sys.executable, script, runtime, path, inputs_path, str(threads)]
            seconds.append(float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    return min(times["burnish"]), min(times["onnxruntime"])


def compare(name, folder, threads):
    real = MODELS[name]
    path = real.onnx_file(folder / f"{name}.onnx")
    np.savez(folder / f"{name}.npz", **real.inputs)
    ours, theirs = seconds_to_first_result(path, folder / f"{name}.npz", threads)
    model = burnish.load(path, threads=threads)
    error = output_error(model, path, real.inputs)
    checks = {
        f"output off by {error:.1e}": error <= OUTPUT_TOLERANCE,
        f"first result in {ours:.2f} s (ONNX Runtime {theirs:.2f} s)": ours <= theirs,
    }
    if real.original:
        error, share = gradient_error(model, real)
        checks[f"gradients off by {error:.1e} over {share:.1%} of weights"] = (
            error <= GRADIENT_TOLERANCE and share > 0.99
        )
    print(f"{name}: " + "; ".join(text if passed else f"FAILED {text}" for text, passed in checks.items()), flush=True)
    return all(checks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}; all by default")
    parser.add_argument("--folder", type=Path, required=True, help="where exports are kept")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"no model is named {', '.join(unknown)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    results = [compare(name, arguments.folder, arguments.threads) for name in arguments.names or MODELS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
