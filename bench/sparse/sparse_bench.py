"""Sparse products and their gradients, beside SciPy, torch.sparse, TensorFlow and SuiteSparse:GraphBLAS.

Every call starts from nothing but its operands, so the symbolic phase is always counted. Each library runs in its own
process, with all the cores that this one may use. The run stops if their results differ.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sparse_cases import DENSE_WIDTH, FAMILIES, make_case
from sparse_contenders import CONTENDERS

HERE = Path(__file__).resolve().parent
PEERS = [name for name in CONTENDERS if name != "burnish"]
MEASURES = {"product": "Product", "gradients": "Product and both gradients"}
Reports = dict[str, dict[str, Any]]


class Worker:
    def __init__(self, name: str, packages: str | None, has_gradients: bool) -> None:
        threads = str(len(os.sched_getaffinity(0)))
        environment = os.environ | {
            "TF_CPP_MIN_LOG_LEVEL": "3",
            "OMP_NUM_THREADS": threads,
            "OPENBLAS_NUM_THREADS": "1",
        }
        if packages and name in ("tensorflow", "graphblas"):
            environment["PYTHONPATH"] = packages
        command = [sys.executable, str(HERE / "sparse_worker.py"), name, threads, str(has_gradients)]
        self._name = name
        self._process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self._process.stdout
        self._process.stdout.readline()  # or its imports would run during another's timing

    def measure(self, case: Path) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        time.sleep(0.25)  # the last one's threads spin for a while before they sleep
        print(case, file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise SystemExit(f"{self._name} stopped; its own message is above")
        return json.loads(line)


def require_agreement(label: str, reports: Reports) -> None:
    if "refusal" in reports["burnish"]:
        raise SystemExit(f"{label}: burnish failed: {reports['burnish']['refusal']}")
    for name, report in reports.items():
        if report.get("refusal", "").startswith("ModuleNotFoundError"):
            raise SystemExit(
                f"{report['refusal']}; install environments/sparse-peers.txt, or leave {name} out of --peers"
            )
        for result, theirs, ours in zip(
            ("c", "da", "db"), report["fingerprints"], reports["burnish"]["fingerprints"], strict=False
        ):
            if not abs(complex(*theirs) - complex(*ours)) <= 1e-5 * abs(complex(*ours)):
                raise SystemExit(f"{label}: {result} from {name} differs from burnish's: {theirs} and {ours}")


def print_progress(label: str, reports: Reports) -> None:
    for name, report in reports.items():
        times = " ".join(f"{report[measure] * 1e3:.1f} ms" for measure in MEASURES if measure in report)
        print(f"{label}: {name} {times} {report.get('refusal', '')}", file=sys.stderr, flush=True)


def print_table(measure: str, results: dict[str, Reports], peers: list[str]) -> None:
    print(f"\n| {MEASURES[measure]}, ms | burnish | {' | '.join(peers)} | Against the fastest | Peak memory |")
    print("|---" * (len(peers) + 4) + "|")
    ratios = []
    for label, reports in results.items():
        seconds = [reports[name].get(measure) for name in ["burnish", *peers]]
        cells = ["cannot" if each is None else f"{float(f'{each * 1e3:.3g}'):g}" for each in seconds]
        able = [each for each in seconds[1:] if each is not None]
        ratios += [min(able) / seconds[0]] if able else []
        memory = reports["burnish"]["memory"][measure == "gradients"]
        print(f"| {label} | {' | '.join(cells)} | {f'{ratios[-1]:.2f}' if able else ''} | {memory:.2f} |")
    if ratios:
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "complex64"], default=["float32", "complex64"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--no-gradients", nargs="+", choices=PEERS, default=[], help="peers to time on the product alone"
    )
    parser.add_argument("--dense", action="store_true", help=f"multiply by a dense matrix of {DENSE_WIDTH} columns")
    parser.add_argument("--packages", metavar="FOLDER", help="where TensorFlow and python-graphblas are installed")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    peers = {
        "product": options.peers,
        "gradients": [name for name in options.peers if name not in options.no_gradients],
    }
    workers = {
        name: Worker(name, options.packages, name not in options.no_gradients) for name in ["burnish", *options.peers]
    }
    results: dict[str, Reports] = {}
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "case")
        for family in options.cases:
            for dtype in options.dtypes:
                label = f"{family}, {dtype}"
                make_case(family, dtype, options.dense).save(path)
                reports = results[label] = {name: worker.measure(path) for name, worker in workers.items()}
                require_agreement(label, reports)
                memory = subprocess.check_output([sys.executable, HERE / "sparse_memory.py", path])
                reports["burnish"]["memory"] = list(map(float, memory.split()))
                print_progress(label, reports)
    for measure in MEASURES:
        print_table(measure, results, peers[measure])


if __name__ == "__main__":
    main()
