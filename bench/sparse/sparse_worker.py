"""Times one library, in a process of its own. It reads a case's path from each line, and answers with one of JSON."""

import json
import statistics
import sys
import time
import warnings
from typing import Any

import numpy as np
from sparse_cases import Case
from sparse_contenders import CONTENDERS, Plan, Ways

STAGE_SECONDS = 0.3


def _once(way: Any) -> tuple[float, list[Any]]:
    start = time.perf_counter()
    results = way()
    return time.perf_counter() - start, results


def _fingerprint(matrix: Any) -> list[float]:
    """A number that depends on every element and its place, by which the libraries' results are compared."""
    left, right = (np.random.default_rng(0).random(length) for length in matrix.shape)
    total = complex(left @ (matrix @ right))
    return [total.real, total.imag]


def _time_stage(ways: Ways, plan: Plan, fingerprints: list[list[float]]) -> float:
    """The median time of the best way. Those that are far behind after one try are left at that."""
    first_tries = []
    for way in ways:
        seconds, results = _once(way)
        first_tries.append(seconds)
    fingerprints += [_fingerprint(plan.export(result)) for result in results]
    del results
    medians = [min(first_tries)] if min(first_tries) > STAGE_SECONDS else []
    for way, seconds in zip(ways, first_tries, strict=True):
        if seconds <= min(2 * min(first_tries), STAGE_SECONDS):
            repeats = min(max(int(STAGE_SECONDS / len(ways) / seconds), 3), 15)
            medians.append(statistics.median(_once(way)[0] for _ in range(repeats)))
    return min(medians)


def _measure(name: str, case: Case, threads: int, has_gradients: bool) -> dict[str, Any]:
    report: dict[str, Any] = {"fingerprints": []}
    try:
        plan = CONTENDERS[name](case, threads)
        report["product"] = _time_stage(plan.product, plan, report["fingerprints"])
        if has_gradients:
            stages = [_time_stage(ways, plan, report["fingerprints"]) for ways in plan.gradients]
            report["gradients"] = report["product"] + sum(stages)
    except Exception as error:
        report["refusal"] = f"{type(error).__name__}: {str(error).splitlines()[0][:200]}"
    return report


def main() -> None:
    warnings.simplefilter("ignore")
    name, threads, has_gradients = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(_measure(name, Case.load(line.strip()), threads, has_gradients)), flush=True)


if __name__ == "__main__":
    main()
