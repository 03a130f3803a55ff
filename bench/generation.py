"""Tokens a second of SmolLM2-135M-Instruct, beside ONNX Runtime GenAI on the files that its own builder writes."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import burnish
import llama_peer
import numpy as np
import onnxruntime_genai as genai
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The keeper of the lighthouse climbed the stairs, and"
THREADS = len(os.sched_getaffinity(0))
TOKENS, LATE = 64, 1000
CACHE_BYTES_A_TOKEN = 30 * 2 * 3 * 64 * 4  # layers, keys and values, heads, width, float32

# On one core it counts the process's own time, which other programs disturb far less.
clock = time.process_time if THREADS == 1 else time.perf_counter

# Takes a number of tokens, and gives the seconds between each and the next.
Generate = Callable[[int], list[float]]


def downloaded() -> Path:
    return Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"]))


def built(folder: Path, precision: str) -> Path:
    target = folder / f"smollm2-{precision}"
    if not (target / "genai_config.json").exists():
        options = ["-i", downloaded(), "-o", target, "-p", precision, "-e", "cpu", "-c", folder / "cache"]
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", *map(str, options)]
        subprocess.run([*builder, "--extra_options", "hf_token=false"], check=True, capture_output=True)
    return target


def gaps(stamps: list[float]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(stamps)]


def in_burnish(folder: Path) -> Generate:
    model = burnish.load(folder, threads=THREADS)

    def generate(tokens: int) -> list[float]:
        stamps: list[float] = []
        options = {"raw": True, "ignore_end": True, "max_tokens": tokens}
        model.generate(PROMPT, on_text=lambda _: stamps.append(clock()), **options)
        return gaps(stamps)

    return generate


def in_genai(folder: Path) -> Generate:
    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": THREADS}}}}))
    model = genai.Model(config)
    ids = genai.Tokenizer(model).encode(PROMPT)

    def generate(tokens: int) -> list[float]:
        settings = genai.GeneratorParams(model)
        settings.set_search_options(min_length=len(ids) + tokens, max_length=len(ids) + tokens)
        generator, stamps = genai.Generator(model, settings), []
        generator.append_tokens(ids)
        while not generator.is_done():
            generator.generate_next_token()
            stamps.append(clock())
        return gaps(stamps)

    return generate


def bandwidth() -> float:
    """Bytes a second that all threads read together, from arrays far larger than any cache."""
    arrays: list[np.ndarray] = [np.ones(1 << 26, np.float32) for _ in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        stamps = [clock()]
        for _ in range(9):
            list(pool.map(np.max, arrays))
            stamps.append(clock())
    return sum(array.nbytes for array in arrays) / statistics.median(gaps(stamps))


def bytes_read(folder: Path) -> int:
    """Of the weights, by each token. An embedding table is only looked up, unless it is also the last layer."""
    weights = burnish.load(folder).weights()
    return sum(array.nbytes for name, array in weights.items() if "MatMul" in name)


def in_llama_cpp(folder: Path) -> Callable[[int], list[float]]:
    if not (model := folder / "smollm2-q4_0.gguf").exists():
        llama_peer.write_gguf(downloaded(), model)
    return llama_peer.decoder(model, THREADS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where the built models are kept")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("\n| Weights | burnish | ONNX Runtime GenAI | Ratio | Of the bandwidth | Token 1,000: burnish | GenAI |")
    print("|---|---|---|---|---|---|---|")
    for precision in ("fp32", "int4"):
        folder = built(arguments.folder, precision)
        sides, rounds = (in_burnish(folder), in_genai(folder)), []
        for _ in range(arguments.rounds):
            rounds.append([1 / statistics.median(generate(TOKENS)) for generate in sides])
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratios = [a / b for a, b in rounds]
        share = ours * bytes_read(folder) / bandwidth()
        late = [statistics.median(generate(LATE)[-20:]) for generate in sides]
        cells = [f"{ours:.0f}/s", f"{theirs:.0f}/s", f"{ours / theirs:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"]
        cells += [
            f"{share:.0%}",
            *(f"{(after - 1 / speed) * 1e3:+.1f} ms" for after, speed in zip(late, (ours, theirs), strict=True)),
        ]
        print(f"| {precision} | {' | '.join(cells)} |", flush=True)
    speed = bandwidth()
    print(f"\nThe memory gives {speed / 1e9:.1f} GB/s to {THREADS} thread(s).", end=" ")
    print(f"Reading the cache at token {LATE} takes {LATE * CACHE_BYTES_A_TOKEN / speed * 1e3:.1f} ms of that.")
    decode = in_llama_cpp(arguments.folder)
    speeds = [1 / statistics.median(decode(TOKENS)) for _ in range(arguments.rounds)]
    print(f"llama.cpp gives {statistics.median(speeds):.0f} tokens a second in Q4_0.")


if __name__ == "__main__":
    main()
