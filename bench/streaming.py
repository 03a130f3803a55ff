"""Trains for an epoch on each format, and then on ten times as much of it, and compares the time and the peak memory.

python bench/streaming.py [--rows N] [--repeats N] [FORMAT...]
"""

import argparse
import dataclasses
import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release") / "bin" / "burnish"
FEATURES, CLASSES, WORDS, SIDE = 256, 10, 100, 32
DISTINCT_ROWS = 250  # which the files repeat, so that they are quick to write

# A child's peak memory starts at its parent's, so a small process stands between this one and burnish.
LAUNCHER = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))"""

MODELS = {
    "numbers": (f"(float[N,{FEATURES}] x) => (float[N,{CLASSES}] y) {{ y = MatMul(x, w) }}", FEATURES),
    "images": (
        f"(float[N,3,{SIDE},{SIDE}] x) => (float[N,{CLASSES}] y) {{ f = Flatten(x) y = MatMul(f, w) }}",
        3 * SIDE**2,
    ),
    "text": (
        f"(int64[N,64] input_ids) => (float[N,{CLASSES}] y) {{ e = Gather(w, input_ids) "
        "y = ReduceMean<axes=[1], keepdims=0>(e) }",
        WORDS,
    ),
    "language": (
        f"(int64[N,64] input_ids) => (float[N,64,{WORDS}] y) {{ e = Gather(w, input_ids) t = Transpose(w) "
        "y = MatMul(e, t) }",
        WORDS,
    ),
}


def save_model(folder: Path, kind: str) -> None:
    graph, height = MODELS[kind]
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {graph}')
    weight = 0.01 * np.random.default_rng(0).standard_normal((height, CLASSES), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    onnx.save(model, folder / "model.onnx")
    words = {
        "type": "WordPiece",
        "unk_token": "word0",
        "max_input_chars_per_word": 9,
        "vocab": {f"word{i}": i for i in range(WORDS)},
    }
    (folder / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": words}))


def samples(rows: int = DISTINCT_ROWS) -> tuple[Any, Any]:
    features = np.random.default_rng(1).random((DISTINCT_ROWS, FEATURES), np.float32)
    return np.tile(features, (rows // DISTINCT_ROWS, 1)), np.arange(rows) % CLASSES


def sentences() -> list[str]:
    return [
        " ".join(f"word{i}" for i in row) for row in np.random.default_rng(2).integers(0, WORDS, (DISTINCT_ROWS, 64))
    ]


def arrays(save: Callable[..., None], arrange: Callable[[Any], Any] = np.asarray) -> Callable[[Path, int], None]:
    def write(path: Path, rows: int) -> None:
        x, y = samples(rows)
        save(path, x=arrange(x), label=y)

    return write


def write_idx(path: Path, rows: int) -> None:
    x, y = samples(rows)
    path.write_bytes(b"\0\0\x0d\2" + np.array(x.shape, ">u4").tobytes() + x.astype(">f4").tobytes())
    path.with_name("labels").write_bytes(b"\0\0\x08\1" + rows.to_bytes(4, "big") + y.astype(np.uint8).tobytes())


def table(encoding: str = "utf-8", packs: bool = False) -> Callable[[Path, int], None]:
    def write(path: Path, rows: int) -> None:
        header = ",".join(f"x{i}" for i in range(FEATURES)) + ",label\n"
        lines = "".join(",".join(f"{v:.4f}" for v in x) + f",class {y}\n" for x, y in zip(*samples(), strict=True))
        content = (header + lines * (rows // DISTINCT_ROWS)).encode(encoding)
        path.write_bytes(gzip.compress(content, 1) if packs else content)

    return write


def write_json_lines(path: Path, rows: int) -> None:
    objects = ({"x": x.astype(float).round(4).tolist(), "label": int(y)} for x, y in zip(*samples(), strict=True))
    path.write_text("".join(json.dumps(entry) + "\n" for entry in objects) * (rows // DISTINCT_ROWS))


def write_texts(path: Path, rows: int) -> None:
    texts = sentences()
    path.write_text("text,label\n" + "".join(f"{texts[i % len(texts)]} {i},{i % CLASSES}\n" for i in range(rows)))


def write_corpus(path: Path, rows: int) -> None:
    path.write_text("".join(text + "\n" for text in sentences()) * (rows // DISTINCT_ROWS))


def write_images(path: Path, rows: int) -> None:
    jpeg = io.BytesIO()
    Image.fromarray(np.random.default_rng(3).integers(0, 256, (48, 64, 3), np.uint8)).save(jpeg, "JPEG")
    for label in range(CLASSES):
        (path / str(label)).mkdir(parents=True)
        for i in range(rows // CLASSES):
            (path / str(label) / f"{i}.jpg").write_bytes(jpeg.getvalue())


@dataclasses.dataclass
class Format:
    file: str
    write: Callable[[Path, int], None]
    model: str = "numbers"
    share: float = 1  # of the number of rows asked for
    options: tuple[str, ...] = ()


FORMATS = {
    "npz": Format("data.npz", arrays(np.savez)),
    "npz-compressed": Format("data.npz", arrays(np.savez_compressed)),
    "npz-fortran": Format("data.npz", arrays(np.savez, np.asfortranarray)),
    "idx": Format("images", write_idx),
    "csv": Format("data.csv", table()),
    "csv-gzip": Format("data.csv.gz", table(packs=True)),
    "csv-utf16": Format("data.csv", table("utf-16")),
    "jsonl": Format("data.jsonl", write_json_lines),
    "texts": Format("data.csv", write_texts, "text", share=2),
    "corpus": Format("data.txt", write_corpus, "language", share=2, options=("--loss", "next-token")),
    "images": Format("images", write_images, "images", share=0.5),
}


@dataclasses.dataclass
class Cost:
    data_bytes: int
    seconds: float
    peak_bytes: int


def cost_of(name: str, rows: int, repeats: int = 1) -> Cost:
    """Of the whole process, for one shuffled epoch. The time is the least of the repeats."""
    form = FORMATS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_model(folder, form.model)
        data = folder / form.file
        form.write(data, int(rows * form.share))
        size = sum(path.stat().st_size for path in (data.rglob("*.jpg") if data.is_dir() else [data]))
        train = ["train", "model.onnx", "--data", form.file, "--out", "tuned.onnx", "--batch-size", "64", *form.options]
        runs = []
        for _ in range(repeats):
            command = [sys.executable, "-S", "-c", LAUNCHER, str(PROGRAM), *train]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if result.returncode != 0:
                raise RuntimeError(result.stderr)
            runs.append(result.stdout.splitlines()[-1].split())
    return Cost(size, min(float(seconds) for seconds, _ in runs), max(int(peak) for _, peak in runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument(
        "--rows", type=int, default=10_000, help=f"in the smaller set; a multiple of {2 * DISTINCT_ROWS}"
    )
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print("| Format | Data, MB | Seconds | Ratio | Peak memory, MB |\n|---|---|---|---|---|")
    for name in arguments.formats or FORMATS:
        small, large = (cost_of(name, rows, arguments.repeats) for rows in (arguments.rows, 10 * arguments.rows))
        print(
            f"| {name} | {small.data_bytes / 1e6:.0f} and {large.data_bytes / 1e6:.0f} "
            f"| {small.seconds:.2f} and {large.seconds:.2f} | {large.seconds / small.seconds:.1f} "
            f"| {small.peak_bytes / 1e6:.1f} and {large.peak_bytes / 1e6:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
