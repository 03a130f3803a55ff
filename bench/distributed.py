"""Times two MPI ranks, and checkpoints, beside their peers. docs/distributed.md gives the method."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from measure import BURNISH, HERE, Contender, alternate
from peers import LEARNING_RATE

from run import header, input_shape, row

MPIRUN = shutil.which("mpirun", path=f"{HERE.parent / '.env/build/bin'}:{os.environ['PATH']}") or "mpirun"
WARM_UP_STEPS = 2
LINKS = {"10 Gb/s": 1.25e9, "100 Gb/s": 12.5e9}
MESSAGE_SECONDS = 20e-6


def training(stem: Path, data: Path, batch_size: int, steps: int, log: Path) -> list[str]:
    options = {"data": data, "out": os.devnull, "log": log, "optimizer": "adam", "lr": LEARNING_RATE, "threads": 1}
    options |= {"loss": "cross-entropy", "batch-size": batch_size, "steps": steps + WARM_UP_STEPS}
    return [str(BURNISH), "train", f"{stem}.onnx", *(f"--{name}={value}" for name, value in options.items())]


def logged_seconds(commands: dict[Path, list[str]], environment: dict[str, str] | None = None) -> list[float]:
    """Runs the commands at once, and gives the times of the steps in their logs."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen(words, env=environment, **quiet) for words in commands.values()]  # type: ignore[call-overload]
    for process in processes:
        if (printed := process.communicate()[1]) and process.returncode != 0:
            raise RuntimeError(printed.decode())
    return [json.loads(line)["seconds"] for log in commands for line in log.read_text().splitlines()[WARM_UP_STEPS:]]


class DataParallelPeer(Contender):
    """Two processes of distributed_peer.py."""

    def __init__(self, stem: Path, scratch: Path) -> None:
        super().__init__("DistributedDataParallel", self._take)
        command = [sys.executable, str(HERE / "distributed_peer.py"), str(stem), str(scratch / "meeting")]
        self._ranks = [
            subprocess.Popen([*command, str(rank)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            for rank in range(2)
        ]

    def _take(self, steps: int) -> list[float]:
        for rank in self._ranks:
            print(steps, file=rank.stdin, flush=True)
        return [json.loads(rank.stdout.readline()) for rank in self._ranks if rank.stdout][0]

    def finish(self) -> None:
        for rank in self._ranks:
            rank.communicate()


def compare_ranks(stem: Path, rounds: int, scratch: Path) -> float:
    """Each rank takes the workload's batch. Gives one rank's step."""
    rows, data, logs = input_shape(stem)[0], scratch / "twice.npz", [scratch / "0", scratch / "1"]
    np.savez(data, **{name: np.concatenate([array, array]) for name, array in np.load(f"{stem}.npz").items()})

    def apart(count: int) -> Callable[[int], list[float]]:
        return lambda steps: logged_seconds({log: training(stem, data, rows, steps, log) for log in logs[:count]})

    def together(transports: str, shares_memory: bool) -> Callable[[int], list[float]]:
        launch = f"{MPIRUN} --allow-run-as-root -n 2 --mca pml ob1 --mca btl {transports} --mca btl_tcp_if_include lo"
        environment = os.environ | {"BURNISH_MPI_SHARED_MEMORY": str(int(shares_memory))}
        return lambda steps: logged_seconds(
            {logs[0]: [*launch.split(), *training(stem, data, 2 * rows, steps, logs[0]), "--strategy=mpi"]}, environment
        )

    peer = DataParallelPeer(stem, scratch)
    peer.take(1)
    one, independent = Contender("one", apart(1)), Contender("independent", apart(2))
    ranks, by_tcp = Contender("ranks", together("self,sm", True)), Contender("tcp", together("self,tcp", False))
    alternate([one, independent, ranks, by_tcp, peer], rounds)
    peer.finish()
    efficiency = max(one.seconds, independent.seconds) / ranks.seconds
    ratios = [f"**{efficiency:.0%}**", f"**{peer.seconds / ranks.seconds:.2f}**"]
    row(f"{stem.name} ({rows})", one, independent, ranks, by_tcp, peer, *ratios)
    return one.seconds


def estimated_efficiency(step_seconds: float, gradient_bytes: int, machines: int, bandwidth: float) -> str:
    """From no overlap, to all of the backward pass, which is taken as two thirds of the step."""
    buckets = max(1, gradient_bytes // max(1 << 20, machines << 17))
    sending = 2 * (machines - 1) / machines * gradient_bytes / bandwidth + (2 * buckets + 2) * MESSAGE_SECONDS
    worst, best = (step_seconds / (step_seconds + max(sending - hidden, 0)) for hidden in (0, 2 / 3 * step_seconds))
    return f"{worst:.0%} to {best:.0%}"


def trained_bytes(stem: Path) -> int:
    report = subprocess.run([BURNISH, "inspect", f"{stem}.onnx", "--json"], capture_output=True, check=True)
    return sum(4 * int(np.prod(each["shape"])) for each in json.loads(report.stdout)["weights"] if each["trains"])


def timed(name: str, work: Callable[[], object]) -> Contender:
    def take(count: int) -> list[float]:
        times = []
        for _ in range(count):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return times

    return Contender(name, take)


def compare_files(stem: Path, rounds: int, scratch: Path) -> None:
    """On the arrays of a real checkpoint: the weights and Adam's state."""
    import burnish
    import safetensors.numpy

    saving = [*training(stem, stem.with_suffix(".npz"), 2, 0, scratch / "0"), f"--checkpoint-dir={scratch / 'run'}"]
    logged_seconds({scratch / "0": saving})
    checkpoint, ours, theirs = next((scratch / "run").iterdir()), scratch / "ours", scratch / "theirs"
    arrays = safetensors.numpy.load_file(checkpoint)

    def save_and_sync() -> None:
        safetensors.numpy.save_file(arrays, theirs)
        with open(theirs, "rb") as file:
            os.fsync(file.fileno())

    savers = [
        timed("burnish", lambda: burnish.save_variables(ours, arrays)),
        timed("synced", save_and_sync),
        timed("unsynced", lambda: safetensors.numpy.save_file(arrays, scratch / "unsynced")),
    ]
    loaders = [
        timed("burnish", lambda: {name: array.copy() for name, array in burnish.load_variables(checkpoint).items()}),
        timed("package", lambda: safetensors.numpy.load_file(checkpoint)),
    ]
    alternate(savers[:2], rounds)
    alternate(loaders, rounds)
    alternate(savers[2:], rounds)  # last, since it leaves the disk with work to do
    os.sync()
    speed_ups = [f"**{pair[1].seconds / pair[0].seconds:.2f}**" for pair in (savers, loaders)]
    row(f"{stem.name} ({checkpoint.stat().st_size / 1e6:.0f} MB)", *savers, speed_ups[0], *loaders, speed_ups[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["mlp", "cnn", "resnet18", "minilm"])
    parser.add_argument("--only", choices=["ranks", "files"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/bench", help="where the exports are kept")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    stems = [options.folder / name for name in options.models]
    if missing := [stem.name for stem in stems if not stem.with_suffix(".json").exists()]:
        subprocess.run([sys.executable, HERE / "workloads.py", options.folder, *missing], stdout=sys.stderr, check=True)

    def each_model(compare: Callable[[Path, int, Path], Any]) -> list[Any]:
        results = []
        for stem in stems:
            with TemporaryDirectory(dir=options.folder) as scratch:
                results.append(compare(stem, options.rounds, Path(scratch)))
        return results

    if options.only != "files":
        columns = ["one rank", "two independent", "two ranks", "two ranks by TCP", "PyTorch's DDP"]
        header("A step on one thread a rank.", "model (batch a rank)", *columns, "efficiency", "times DDP")
        steps = each_model(compare_ranks)
        cases = [(machines, link) for machines in (8, 64) for link in LINKS]
        header("Estimated, not measured.", "model", "bytes reduced", *(f"{count} at {link}" for count, link in cases))
        for stem, seconds in zip(stems, steps, strict=True):
            size = trained_bytes(stem)
            estimates = (estimated_efficiency(seconds, size, count, LINKS[link]) for count, link in cases)
            row(stem.name, f"{size / 1e6:.1f} MB", *estimates)
    if options.only != "ranks":
        saving = ["save", "the package's, synced", "unsynced", "times the synced"]
        header("Checkpoint files.", "model", *saving, "load", "the package's", "times")
        each_model(compare_files)


if __name__ == "__main__":
    main()
