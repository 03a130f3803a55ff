"""Times a training step on a GPU beside PyTorch, at equal precision. docs/cuda.md gives the method."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_lora import LANGUAGE_MODELS, PeftSteps, lora_options
from measure import BURNISH, HERE, Contender, Peer, alternate, train
from safetensors.numpy import load_file

from run import MAIN, header, input_shape, row

COMPILED = ("compile", "reduce-overhead")
MODES = ("eager", "channels-last", *COMPILED)
THREADS = 4  # for the host's share of a step
FIRST_STEPS = 4  # which compile and record


def export(stem: Path) -> None:
    if not stem.with_suffix(".json").exists():
        script = "gpu_lora.py" if stem.name in LANGUAGE_MODELS else "workloads.py"
        subprocess.run([sys.executable, HERE / script, stem.parent, stem.name], stdout=sys.stderr, check=True)


def flags_for(settings: dict[str, object], options: argparse.Namespace) -> list[str]:
    settings = settings | {"optimizer": "adam", "device": options.device, "precision": options.precision}
    return [f"--{name}={value}" for name, value in settings.items()]


def our_steps(stem: Path, options: argparse.Namespace, steps: int) -> list[float]:
    done = train(stem, input_shape(stem)[0], THREADS, FIRST_STEPS + steps, options.device, options.precision)
    return done.step_seconds[FIRST_STEPS:]


def our_lora_steps(folder: Path, options: argparse.Namespace, steps: int, trained_count: int) -> list[float]:
    with TemporaryDirectory() as scratch:
        log, adapter = Path(scratch, "log"), Path(scratch, "adapter.safetensors")
        settings = lora_options(folder) | {"steps": FIRST_STEPS + steps, "log": log, "out": adapter}
        done = subprocess.run([BURNISH, "train", folder, *flags_for(settings, options)], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        if sum(factor.size for factor in load_file(adapter).values()) != trained_count:
            raise RuntimeError("its adapter is not of the size of PEFT's")
        records = map(json.loads, log.read_text().splitlines())
        return [record["seconds"] for record in records if "loss" in record][FIRST_STEPS:]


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


def race_lora(folder: Path, options: argparse.Namespace) -> bool:
    steps = PeftSteps(folder, options.peer_device or options.device, options.precision)
    steps(FIRST_STEPS)
    ours = Contender("burnish", lambda count: our_lora_steps(folder, options, count, steps.trained_count))
    theirs = Contender("PEFT", steps)
    try:
        alternate([ours, theirs], options.rounds)
    except RuntimeError as error:
        print(f"{folder.name}: {error}")
        return False
    title = f"A LoRA step on {options.device} in {options.precision}, with random weights."
    header(title, "model (texts, tokens)", "burnish", "PEFT", "times PEFT")
    row(f"{folder.name} {LANGUAGE_MODELS[folder.name][1]}", ours, theirs, f"**{theirs.seconds / ours.seconds:.2f}**")
    return True


def profile(stem: Path, options: argparse.Namespace) -> bool:
    print(f"\n{stem.name} on {options.device} in {options.precision}:", flush=True)
    if stem.name in LANGUAGE_MODELS:
        model, settings = str(stem), lora_options(stem)
    else:
        model = f"{stem}.onnx"
        settings = {"data": f"{stem}.npz", "loss": "cross-entropy", "batch-size": input_shape(stem)[0]}
    return subprocess.run([BURNISH, "bench", model, "--train", *flags_for(settings, options)]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*MAIN, "smollm2"])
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
    if options.profile:
        results = [profile(stem, options) for stem in stems]
    else:
        whole = [stem for stem in stems if stem.name not in LANGUAGE_MODELS]
        results = [race(whole, options, deadline)] if whole else []
        results += [race_lora(stem, options) for stem in stems if stem not in whole]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
