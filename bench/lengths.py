"""Times the published all-MiniLM-L6-v2 at every length from 8 to 128, beside as many tokens at one length."""

import resource
import statistics
import time

import burnish
import numpy as np
from huggingface_hub import hf_hub_download

ROWS = 8
ROUNDS = 5


def seconds_for(path: str, lengths: list[int]) -> float:
    """With a fresh model, so that compiling for each length is counted."""
    model, rng = burnish.load(path), np.random.default_rng(0)
    start = time.perf_counter()
    for length in lengths:
        ids = rng.integers(1000, 30000, (ROWS, length))
        model.run({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    return time.perf_counter() - start


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    lengths = np.random.default_rng(0).permutation(np.arange(8, 129)).tolist()
    same = [sum(lengths) // len(lengths)] * len(lengths)
    ratios, peaks = [], []
    for _ in range(ROUNDS):
        one = seconds_for(path, same)
        peaks.append(peak_megabytes())
        ratios.append(seconds_for(path, lengths) / one)
    print(f"\n{len(lengths)} lengths take {statistics.median(ratios):.2f} times as long as one", end=" ")
    print(f"({min(ratios):.2f} to {max(ratios):.2f} over {ROUNDS} rounds).")
    print(f"Peak memory is {peak_megabytes():.0f} MB, against {peaks[0]:.0f} MB.")


if __name__ == "__main__":
    main()
