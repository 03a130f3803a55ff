"""first_result.py RUNTIME MODEL INPUTS.npz THREADS prints the seconds from opening the file to its first result."""

import importlib
import sys
import time

import numpy as np


def main():
    name, path, inputs_path, threads = sys.argv[1:]
    runtime = importlib.import_module(name)
    inputs = dict(np.load(inputs_path))
    start = time.perf_counter()
    if name == "burnish":
        model = runtime.load(path, threads=int(threads))
        model.run(inputs)
    else:
        options = runtime.SessionOptions()
        options.intra_op_num_threads = int(threads)
        session = runtime.InferenceSession(path, options)
        session.run(None, inputs)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
