"""Times burnish beside its peers and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measure import HERE, Contender, Peer, alternate, has_bf16, infer, train

MAIN = ["mlp", "cnn", "resnet18", "mobilenet_v2", "minilm"]
OTHERS = ["vit", "lstm", "unet", "efficientnet_b0", "convnext_tiny", "resnext50", "deeplabv3"]
# With the batch sizes at which they are run.
INFERENCE_ONLY = {"tiny": (1, 16), "detector": (1,)}
TRAINING_COLUMNS = ["model (batch)", "burnish", "eager", "channels-last", "`torch.compile`", "times the best"]
PRODUCT_SIZE = 2048
# ONNX Runtime has no such switch.
AVX2_ONLY = {
    "BURNISH_MAX_CPU_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def input_shape(stem: Path) -> tuple[int, ...]:
    """From the header alone: a child process's peak memory counts from its parent's."""
    with zipfile.ZipFile(f"{stem}.npz") as archive, archive.open("x.npy") as member:
        np.lib.format.read_magic(member)
        return np.lib.format.read_array_header_1_0(member)[0]


def product_peak(options: argparse.Namespace) -> float:
    """The faster of burnish and ONNX Runtime on one large product, in operations a second."""
    stem = options.folder / "product"
    peer = Peer("onnxruntime", stem, options.threads, PRODUCT_SIZE)
    seconds = min(peer.take(8))
    peer.finish()
    return 2 * PRODUCT_SIZE**3 / min(seconds, *infer(stem, PRODUCT_SIZE, options.threads, 8))


@dataclass
class Race:
    ours: Contender
    peers: list[Peer]
    eager_bytes: int

    @property
    def ratio(self) -> float:
        return min(peer.seconds for peer in self.peers) / self.ours.seconds

    def cells(self) -> list[object]:
        by_mode = {peer.name: peer for peer in self.peers}
        peers = [by_mode.get(mode, "") for mode in ("eager", "channels-last", "compile")]
        return [self.ours, *peers, f"**{self.ratio:.2f}**"]


def race(stem: Path, options: argparse.Namespace, precision: str) -> Race:
    shape, threads = input_shape(stem), options.threads
    peers = []
    for mode in ["eager", *["channels-last"] * (len(shape) == 4), *["compile"] * options.compile]:
        peers.append(Peer(mode, stem, threads, precision=precision))
        peers[-1].take(1)
    ours = Contender(
        "burnish", lambda steps: train(stem, shape[0], threads, steps + 1, precision=precision).step_seconds[1:]
    )
    alternate([ours, *peers], options.rounds)
    return Race(ours, peers, [peer.finish() for peer in peers][0])


def compare_training(stem: Path, options: argparse.Namespace, peak_flops: float) -> float:
    shape, threads = input_shape(stem), options.threads
    result = race(stem, options, "fp32")
    ours = result.ours

    one_step = train(stem, shape[0], threads, 1)
    one_thread = train(stem, shape[0], 1, max(3, int(0.3 / ours.seconds)))
    peak_bytes = train(stem, shape[0], threads, 3).peak_bytes
    flops = json.loads(stem.with_suffix(".json").read_text())["step_flops"]
    row(
        f"{stem.name} ({shape[0]})",
        *result.cells(),
        f"{flops / ours.seconds / peak_flops:.0%}",
        f"{peak_bytes / 1e6:.0f} / {result.eager_bytes / 1e6:.0f} MB",
        f"{one_step.wall_seconds - ours.seconds:.2f} s",
        f"{statistics.median(one_thread.step_seconds[1:]) / ours.seconds:.2f}",
    )
    return result.ratio


def compare_bf16(stem: Path, options: argparse.Namespace) -> float:
    result = race(stem, options, "bf16")
    row(f"{stem.name} ({input_shape(stem)[0]})", *result.cells())
    return result.ratio


def print_mean(ratios: dict[str, float]) -> None:
    if ratios.keys() >= set(MAIN):
        print(f"\nGeometric mean of the first five: {statistics.geometric_mean(ratios[name] for name in MAIN):.2f}")


def compare_inference(stem: Path, batch_size: int, options: argparse.Namespace) -> float:
    """All three are called from Python."""
    sides = [Peer(name, stem, options.threads, batch_size) for name in ("burnish", "onnxruntime", "openvino")]
    for side in sides:
        side.take(1)
    alternate(sides, options.rounds)
    for side in sides:
        side.finish()
    ratio = sides[1].seconds / sides[0].seconds
    row(f"{stem.name} ({batch_size})", *sides, f"**{ratio:.2f}**")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*MAIN, *OTHERS, *INFERENCE_ONLY])
    parser.add_argument("--only", choices=["training", "bf16", "inference"])
    parser.add_argument("--avx2", action="store_true", help="hold burnish, PyTorch and OpenVINO to AVX2")
    parser.add_argument("--no-compile", dest="compile", action="store_false", help="leave out torch.compile")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 16], help="for inference")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/bench", help="where the exports are kept")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(AVX2_ONLY)

    options.folder.mkdir(parents=True, exist_ok=True)
    stems = [options.folder / name for name in options.models]
    if missing := [
        stem.name for stem in [*stems, options.folder / "product"] if not stem.with_suffix(".json").exists()
    ]:
        subprocess.run([sys.executable, HERE / "workloads.py", options.folder, *missing], stdout=sys.stderr, check=True)

    trained = [stem for stem in stems if stem.name not in INFERENCE_ONLY]
    if options.only in (None, "training"):
        peak = product_peak(options)
        header(
            f"A float32 training step on {options.threads} threads. A large product reaches {peak / 1e9:.0f} GFLOP/s.",
            *TRAINING_COLUMNS,
            *["share of peak", "memory / eager's", "start-up", "gain over one thread"],
        )
        print_mean({stem.name: compare_training(stem, options, peak) for stem in trained})
    if options.only in (None, "bf16"):
        if has_bf16():
            header("A bfloat16 training step, beside PyTorch's autocast.", *TRAINING_COLUMNS)
            print_mean({stem.name: compare_bf16(stem, options) for stem in trained})
        else:
            print("\nbfloat16 is skipped: it needs AMX or AVX-512 BF16.")
    if options.only in (None, "inference"):
        header("Float32 inference.", "model (batch)", "burnish", "ONNX Runtime", "OpenVINO", "times ONNX Runtime")
        for size in options.batch_sizes:
            chosen = [stem for stem in stems if size in INFERENCE_ONLY.get(stem.name, [size])]
            if not chosen:
                continue
            mean = statistics.geometric_mean([compare_inference(stem, size, options) for stem in chosen])
            row(f"geometric mean ({size})", "", "", "", f"**{mean:.2f}**")


if __name__ == "__main__":
    main()
