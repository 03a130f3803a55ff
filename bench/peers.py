"""One peer in a process of its own. For each number on standard input it takes that many steps, and prints their times.

Usage: peers.py PEER MODEL_STEM THREADS [BATCH_SIZE]
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Step = Callable[[], object]
LEARNING_RATE = 1e-5


def torch_step(mode: str, stem: str, threads: int, wrap: Callable[[Any], Any] = lambda model: model) -> Step:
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
        torch.nn.functional.cross_entropy(forward(x), y).backward()
        optimizer.step()

    return step


def inference_step(runtime: str, stem: str, threads: int, rows: int) -> Step:
    x = np.load(f"{stem}.npz")["x"]
    x = np.resize(x, (rows, *x.shape[1:]))
    if runtime == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(f"{stem}.onnx", options, ["CPUExecutionProvider"])
        return lambda: session.run(None, {"x": x})

    # Importing OpenVINO's converter starts its usage reporting. The runtime does not need either.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(f"{stem}.onnx")
    model.reshape(list(x.shape))
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)


def main(peer: str, stem: str, threads: int, rows: int = 0) -> None:
    if peer in ("onnxruntime", "openvino"):
        step = inference_step(peer, stem, threads, rows)
    else:
        step = torch_step(peer, stem, threads)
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
    main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
