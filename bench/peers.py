"""One peer in a process of its own. For each number on standard input it takes that many steps, and prints their times.

Usage: peers.py PEER MODEL_STEM THREADS [BATCH_SIZE [DEVICE PRECISION]]
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], object]
LEARNING_RATE = 1e-5
BUILD = Path(os.environ.get("BURNISH_BUILD_DIR", Path(__file__).resolve().parents[1] / "build/release"))


def torch_step(
    mode: str, stem: str, threads: int, wrap: Callable[[Any], Any] = lambda model: model, precision: str = "fp32"
) -> Step:
    import torch

    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    model = torch.load(f"{stem}.pt", weights_only=False)
    x, y = (torch.from_numpy(np.load(f"{stem}.npz")[name]) for name in "xy")
    if mode != "eager" and x.ndim == 4:
        model, x = model.to(memory_format=torch.channels_last), x.contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, fused=True)
    forward = torch.compile(model) if mode == "compile" else wrap(model)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16) if precision == "bf16" else nullcontext():
            loss = torch.nn.functional.cross_entropy(forward(x), y)
        loss.backward()
        optimizer.step()

    return step


def torch_gpu_step(mode: str, stem: str, device: str, precision: str) -> Step:
    """Its batch stays on the GPU, while burnish's comes from the host at each step. Both wait for the loss."""
    import torch

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
    model = torch.load(f"{stem}.pt", weights_only=False).to(device)
    x, y = (torch.from_numpy(np.load(f"{stem}.npz")[name]).to(device) for name in "xy")
    # torch.compile chooses a layout by itself.
    if mode == "channels-last":
        model, x = model.to(memory_format=torch.channels_last), x.contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, fused=True)

    def loss_of(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=precision == "bf16"):
            return torch.nn.functional.cross_entropy(model(x), y)

    compile_mode = {"compile": "default", "reduce-overhead": "reduce-overhead"}.get(mode)
    forward = torch.compile(loss_of, mode=compile_mode) if compile_mode else loss_of

    def step() -> float:
        optimizer.zero_grad()
        loss = forward(x, y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def batches(stem: str, rows: int) -> Iterator[np.ndarray]:
    """One batch for ever. A detector's frames slide over its data instead, so that it finds other boxes in each."""
    data = np.load(f"{stem}.npz")["x"]
    shape = (rows, *data.shape[1:])
    if Path(stem).name != "detector":
        return itertools.repeat(np.resize(data, shape))
    flat, size = data.ravel(), data[0].size
    return (flat[start : start + size].reshape(shape) for start in itertools.cycle(range(0, flat.size - size, 1009)))


def inference_step(runtime: str, stem: str, threads: int, rows: int) -> Step:
    inputs = batches(stem, rows)
    if runtime == "burnish":
        sys.path.insert(0, str(BUILD / "python"))
        import burnish

        loaded = burnish.load(f"{stem}.onnx", threads)
        return lambda: loaded.run({"x": next(inputs)})

    if runtime == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(f"{stem}.onnx", options, ["CPUExecutionProvider"])
        return lambda: session.run(None, {"x": next(inputs)})

    # Importing OpenVINO's converter starts its usage reporting. The runtime does not need either.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(f"{stem}.onnx")
    model.reshape(list(next(batches(stem, rows)).shape))
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer([next(inputs)], share_inputs=True, share_outputs=True)


def main(peer: str, stem: str, threads: str, rows: str = "0", device: str = "cpu", precision: str = "fp32") -> None:
    if peer in ("burnish", "onnxruntime", "openvino"):
        step = inference_step(peer, stem, int(threads), int(rows))
    elif device != "cpu":
        step = torch_gpu_step(peer, stem, device, precision)
    else:
        step = torch_step(peer, stem, int(threads), precision=precision)
    serve(step)


def serve(step: Step) -> None:
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
