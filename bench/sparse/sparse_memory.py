"""Prints burnish's peak memory for a case, as multiples of the size of the operands and results.

The peak is the operands, and all that this fresh process then adds to its resident memory.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from burnish import sparse
from sparse_cases import Case


def _bytes_in(x: Any) -> int:
    if isinstance(x, list | tuple):
        return sum(map(_bytes_in, x))
    return x.nbytes if isinstance(x, np.ndarray) else _bytes_in([x.data, x.indices, x.indptr])


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def _peak_ratio(function: Callable[..., Any], *operands: Any) -> float:
    ctypes.CDLL(None).malloc_trim(0)  # or what was freed earlier would be used again, unseen
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before = _status("VmRSS")
    results = function(*operands)
    return (_bytes_in(operands) + _status("VmHWM") - before) / _bytes_in([operands, results])


def main() -> None:
    case = Case.load(sys.argv[1])
    a, b, g = map(case.split, (case.a, case.b, case.cotangent))
    # The library keeps some freed memory for later calls, so each is measured in a copy of this process.
    for call in [(sparse.matmul, a, b), (sparse.matmul_vjp, a, b, g)]:
        if os.fork() == 0:
            print(_peak_ratio(*call), flush=True)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main()
