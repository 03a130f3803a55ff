"""Runs burnish and its peers in turn, each in its own process, and collects times and peak memory."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from peers import BUILD, LEARNING_RATE

HERE = Path(__file__).resolve().parent
BURNISH = BUILD / "bin/burnish"
ROUND_SECONDS = 0.6


@dataclass
class Contender:
    """`take(n)` runs n steps and gives their times. Each round's median goes into `rounds`."""

    name: str
    take: Callable[[int], list[float]]
    rounds: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)

    def __str__(self) -> str:
        spread = (max(self.rounds) - min(self.rounds)) / 2 / self.seconds
        return f"{float(f'{self.seconds * 1e3:.3g}'):g} ms ±{spread:.0%}"


def has_bf16() -> bool:
    version = subprocess.run([BURNISH, "--version"], capture_output=True, text=True, check=True).stdout
    return "_bf16" in version or "amx" in version


def alternate(contenders: Sequence[Contender], rounds: int) -> None:
    steps = {each.name: max(2, int(ROUND_SECONDS / min(each.take(2)))) for each in contenders}
    for _ in range(rounds):
        for each in contenders:
            time.sleep(0.25)  # the last one's threads spin for a while before they sleep
            each.rounds.append(statistics.median(each.take(steps[each.name])))


def wait_for_peak(process: subprocess.Popen) -> int:
    """Waits for the process, and gives its peak resident bytes."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss * 1024


class Peer(Contender):
    def __init__(
        self, name: str, stem: Path, threads: int, size: int = 0, device: str = "cpu", precision: str = "fp32"
    ) -> None:
        super().__init__(name, self._take)
        command = [sys.executable, str(HERE / "peers.py"), name, str(stem), str(threads), str(size), device, precision]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def _take(self, steps: int) -> list[float]:
        assert self._process.stdin and self._process.stdout
        print(steps, file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the peer {self.name} stopped; its own message is above")
        return json.loads(line)

    def stop(self) -> None:
        """Ends the process at once."""
        self._process.kill()
        self._process.wait()

    def finish(self) -> int:
        """Ends the process, and gives its peak resident bytes."""
        assert self._process.stdin
        self._process.stdin.close()
        return wait_for_peak(self._process)


@dataclass
class TrainingRun:
    step_seconds: list[float]
    wall_seconds: float
    peak_bytes: int


def train(
    stem: Path, batch_size: int, threads: int, steps: int, device: str = "cpu", precision: str = "fp32"
) -> TrainingRun:
    """The real command, from the process's start to the saved model."""
    with TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        options = {"data": f"{stem}.npz", "out": os.devnull, "log": log, "optimizer": "adam", "lr": LEARNING_RATE}
        options |= {"loss": "cross-entropy", "batch-size": batch_size, "threads": threads, "steps": steps}
        options |= {"device": device, "precision": precision}
        command = [str(BURNISH), "train", f"{stem}.onnx", *(f"--{name}={value}" for name, value in options.items())]
        start = time.perf_counter()
        with Path(scratch, "messages").open("w+") as messages:
            try:
                peak = wait_for_peak(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages))
            except subprocess.CalledProcessError as error:
                messages.seek(0)
                raise RuntimeError(messages.read()) from error
        wall = time.perf_counter() - start
        records = [json.loads(line) for line in log.read_text().splitlines()]
    return TrainingRun([record["seconds"] for record in records if "loss" in record], wall, peak)


def infer(stem: Path, batch_size: int, threads: int, steps: int) -> list[float]:
    options = [f"--batch-size={batch_size}", f"--threads={threads}", f"--steps={steps}", "--json"]
    report = subprocess.run([BURNISH, "bench", f"{stem}.onnx", *options], capture_output=True, check=True)
    return [json.loads(report.stdout)["median_seconds"]]
