"""Compares a quantised file with its float original in ONNX Runtime: the size, and the time on one thread."""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2, type=Path, help="the float file, and the quantised one")
    parser.add_argument("--shape", required=True, help="of each input, such as 1,3,224,224")
    parser.add_argument("--runs", type=int, default=20)
    arguments = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(file, options) for file in arguments.files]
    shape = tuple(map(int, arguments.shape.split(",")))
    floats = np.random.default_rng(0).random(shape, np.float32)
    inputs = {
        port.name: floats if "float" in port.type else np.ones(shape, np.int64) for port in sessions[0].get_inputs()
    }

    def seconds(session: onnxruntime.InferenceSession) -> float:
        start = time.thread_time()
        session.run(None, inputs)
        return time.thread_time() - start

    before, after = np.median([[seconds(session) for session in sessions] for _ in range(arguments.runs)], 0)
    size = arguments.files[1].stat().st_size / arguments.files[0].stat().st_size
    print(
        f"{size:.1%} of the size; {1e3 * before:.1f} ms, then {1e3 * after:.1f} ms: {before / after:.2f} times as fast"
    )


if __name__ == "__main__":
    main()
