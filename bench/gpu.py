"""Times a training step on a GPU beside PyTorch, at equal precision. docs/cuda.md gives the method."""

import argparse
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from measure import BURNISH, HERE, Contender, Peer, alternate, train

from run import MAIN, header, input_shape, row

COMPILED = ("compile", "reduce-overhead")
MODES = ("eager", "channels-last", *COMPILED)
THREADS = 4  # for the host's share of a step


def export(stem: Path) -> None:
    if not stem.with_suffix(".json").exists():
        subprocess.run([sys.executable, HERE / "workloads.py", stem.parent, stem.name], stdout=sys.stderr, check=True)


def our_steps(stem: Path, options: argparse.Namespace, steps: int) -> list[float]:
    # The first steps compile and record.
    return train(stem, input_shape(stem)[0], THREADS, steps + 4, options.device, options.precision).step_seconds[4:]


def runs_alone(stem: Path, options: argparse.Namespace) -> bool:
    """With the GPU to itself, since its choice of algorithms is kept. That is also a figure if the peers give none."""
    try:
        seconds = statistics.median(our_steps(stem, options, 10))
    except RuntimeError as error:
        print(f"{stem.name}: burnish failed: {error}")
        return False
    print(f"{stem.name}: burnish alone takes {seconds * 1e3:.3g} ms a step")
    return True


def start_peers(stems: list[Path], options: argparse.Namespace, deadline: float) -> dict[Path, dict[str, Peer | None]]:
    """All compile at once. One that fails, or is not ready by the deadline, is None."""
    device = options.peer_device or options.device
    peers: dict[Path, dict[str, Peer | None]] = {stem: {} for stem in stems}
    with ThreadPoolExecutor(len(stems) * len(MODES) + 1) as pool:
        compiling = {}
        for stem in stems:
            for mode in (mode for mode in MODES if mode != "channels-last" or len(input_shape(stem)) == 4):
                peer = peers[stem][mode] = Peer(mode, stem, THREADS, device=device, precision=options.precision)
                # The others time cuDNN's algorithms later, when the GPU is quiet.
                compiling[pool.submit(peer.take, 5 if mode in COMPILED else 0)] = stem, peer
        ready, _ = wait(compiling, max(deadline - time.monotonic(), 0))
        for future, (stem, peer) in compiling.items():
            if future not in ready or future.exception():
                peer.stop()
                peers[stem][peer.name] = None
    return peers


def compare(stem: Path, peers: dict[str, Peer | None], options: argparse.Namespace) -> float | None:
    """There is no ratio unless every peer ran."""
    ready = [peer for peer in peers.values() if peer]
    for peer in ready:
        peer.take(5)
    ours = Contender("burnish", lambda steps: our_steps(stem, options, steps))
    alternate([ours, *ready], options.rounds)
    for peer in ready:
        peer.finish()
    ratio = min(peer.seconds for peer in ready) / ours.seconds if len(ready) == len(peers) else None
    cells = [(peers[mode] or "did not run") if mode in peers else "" for mode in MODES]
    row(f"{stem.name} ({input_shape(stem)[0]})", ours, *cells, f"**{ratio:.2f}**" if ratio else "")
    return ratio


def race(stems: list[Path], options: argparse.Namespace, deadline: float) -> bool:
    peers = start_peers([stem for stem in stems if runs_alone(stem, options)], options, deadline)
    title = f"A training step on {options.device} in {options.precision}."
    header(title, "model (batch)", "burnish", *MODES, "times the best")
    ratios = [ratio for stem in peers if (ratio := compare(stem, peers[stem], options))]
    if len(ratios) == len(stems):
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}")
    return len(ratios) == len(stems)


def profile(stem: Path, options: argparse.Namespace) -> bool:
    print(f"\n{stem.name} on {options.device} in {options.precision}:", flush=True)
    settings = {"data": f"{stem}.npz", "loss": "cross-entropy", "optimizer": "adam", "batch-size": input_shape(stem)[0]}
    settings |= {"device": options.device, "precision": options.precision}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    return subprocess.run([BURNISH, "bench", f"{stem}.onnx", "--train", *flags]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MAIN)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peer-device", help="PyTorch's, if it is another: cpu:0 rehearses beside the simulator")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16"], default="fp32")
    parser.add_argument("--profile", action="store_true", help="show where burnish's time goes, and run no peer")
    parser.add_argument("--patience", type=float, default=1800, help="seconds by which the peers must have compiled")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/bench", help="where the exports are kept")
    options = parser.parse_args()

    deadline = time.monotonic() + options.patience
    options.folder.mkdir(parents=True, exist_ok=True)
    stems = [options.folder / name for name in options.models]
    with ThreadPoolExecutor(len(stems)) as pool:
        list(pool.map(export, stems))
    results = [profile(stem, options) for stem in stems] if options.profile else [race(stems, options, deadline)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
