"""Times burnish beside its peers and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from measure import HERE, Contender, Peer, alternate, infer, train

MAIN = ["mlp", "cnn", "resnet18", "mobilenet_v2", "minilm"]
OTHERS = ["vit", "lstm", "unet"]
PRODUCT_SIZE = 2048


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


def compare_training(stem: Path, options: argparse.Namespace, peak_flops: float) -> float:
    shape, threads = input_shape(stem), options.threads
    modes = ["eager", *["channels-last"] * (len(shape) == 4), *["compile"] * options.compile]
    peers = []
    for mode in modes:
        peers.append(Peer(mode, stem, threads))
        peers[-1].take(1)
    ours = Contender("burnish", lambda steps: train(stem, shape[0], threads, steps + 1).step_seconds[1:])
    alternate([ours, *peers], options.rounds)
    eager_bytes = [peer.finish() for peer in peers][0]
    best = min(peers, key=lambda peer: peer.seconds)
    one_step = train(stem, shape[0], threads, 1)
    one_thread = train(stem, shape[0], 1, max(3, int(0.3 / ours.seconds)))
    peak_bytes = train(stem, shape[0], threads, 3).peak_bytes
    flops = json.loads(stem.with_suffix(".json").read_text())["step_flops"]
    row(
        f"{stem.name} ({shape[0]})",
        ours,
        *({peer.name: peer for peer in peers}.get(mode, "") for mode in ("eager", "channels-last", "compile")),
        f"**{best.seconds / ours.seconds:.2f}**",
        f"{flops / ours.seconds / peak_flops:.0%}",
        f"{peak_bytes / 1e6:.0f} / {eager_bytes / 1e6:.0f} MB",
        f"{one_step.wall_seconds - ours.seconds:.2f} s",
        f"{statistics.median(one_thread.step_seconds[1:]) / ours.seconds:.2f}",
    )
    return best.seconds / ours.seconds


def compare_inference(stem: Path, batch_size: int, options: argparse.Namespace) -> float:
    peers = [Peer(name, stem, options.threads, batch_size) for name in ("onnxruntime", "openvino")]
    for peer in peers:
        peer.take(2)
    ours = Contender("burnish", lambda steps: infer(stem, batch_size, options.threads, steps))
    alternate([ours, *peers], options.rounds)
    for peer in peers:
        peer.finish()
    ratio = min(peer.seconds for peer in peers) / ours.seconds
    row(f"{stem.name} ({batch_size})", ours, *peers, f"**{ratio:.2f}**")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MAIN + OTHERS)
    parser.add_argument("--only", choices=["training", "inference"])
    parser.add_argument("--no-compile", dest="compile", action="store_false", help="leave out torch.compile")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/bench", help="where the exports are kept")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    stems = [options.folder / name for name in options.models]
    if missing := [
        stem.name for stem in [*stems, options.folder / "product"] if not stem.with_suffix(".json").exists()
    ]:
        subprocess.run([sys.executable, HERE / "workloads.py", options.folder, *missing], stdout=sys.stderr, check=True)

    if options.only != "inference":
        peak = product_peak(options)
        header(
            f"A float32 training step on {options.threads} threads. A large product reaches {peak / 1e9:.0f} GFLOP/s.",
            *["model (batch)", "burnish", "eager", "channels-last", "`torch.compile`", "times the best"],
            *["share of peak", "memory / eager's", "start-up", "gain over one thread"],
        )
        ratios = {stem.name: compare_training(stem, options, peak) for stem in stems}
        if ratios.keys() >= set(MAIN):
            print(f"\nGeometric mean of the first five: {statistics.geometric_mean(ratios[name] for name in MAIN):.2f}")
    if options.only != "training":
        header("Float32 inference.", "model (batch)", "burnish", "ONNX Runtime", "OpenVINO", "times the best")
        for size in (1, 16):
            mean = statistics.geometric_mean([compare_inference(stem, size, options) for stem in stems])
            row(f"geometric mean ({size})", "", "", "", f"**{mean:.2f}**")


if __name__ == "__main__":
    main()
