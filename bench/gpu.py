"""Times a training step on a GPU beside PyTorch, at equal precision. docs/cuda.md gives the method."""

import argparse
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import HERE, Contender, Peer, alternate, train
from run import MAIN, header, input_shape, row

MODES = ("eager", "channels-last", "compile", "reduce-overhead")
THREADS = 4  # for the host's share of a step


def export(stem: Path) -> None:
    if not stem.with_suffix(".json").exists():
        subprocess.run([sys.executable, HERE / "workloads.py", stem.parent, stem.name], stdout=sys.stderr, check=True)


def start_peers(stem: Path, options: argparse.Namespace) -> list[Peer]:
    """Each has taken a few steps, and so has compiled."""
    modes = [mode for mode in MODES if mode != "channels-last" or len(input_shape(stem)) == 4]
    peers = [Peer(mode, stem, THREADS, device=options.device, precision=options.precision) for mode in modes]
    with ThreadPoolExecutor(len(peers)) as pool:
        list(pool.map(lambda peer: peer.take(5), peers))
    return peers


def prepare(stem: Path, options: argparse.Namespace) -> None:
    export(stem)
    for peer in start_peers(stem, options):
        peer.finish()


def compare(stem: Path, options: argparse.Namespace) -> float:
    rows, peers = input_shape(stem)[0], start_peers(stem, options)

    def take(steps: int) -> list[float]:
        # The first steps compile and record.
        return train(stem, rows, THREADS, steps + 4, options.device, options.precision).step_seconds[4:]

    ours = Contender("burnish", take)
    alternate([ours, *peers], options.rounds)
    for peer in peers:
        peer.finish()
    ratio = min(peer.seconds for peer in peers) / ours.seconds
    by_name = {peer.name: peer for peer in peers}
    row(f"{stem.name} ({rows})", ours, *(by_name.get(mode, "") for mode in MODES), f"**{ratio:.2f}**")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MAIN)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16"], default="fp32")
    parser.add_argument("--prepare", action="store_true", help="only export, and fill torch.compile's cache")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/bench", help="where the exports are kept")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    stems = [options.folder / name for name in options.models]
    with ThreadPoolExecutor(len(stems)) as pool:
        list(pool.map(lambda stem: prepare(stem, options) if options.prepare else export(stem), stems))
    if options.prepare:
        return
    header(
        f"A training step on {options.device} in {options.precision}.",
        "model (batch)",
        "burnish",
        *MODES,
        "times the best",
    )
    print(f"\nGeometric mean: {statistics.geometric_mean([compare(stem, options) for stem in stems]):.2f}")


if __name__ == "__main__":
    main()
