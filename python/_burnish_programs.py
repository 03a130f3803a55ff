"""Starts the wheel's programs. It is outside the package, so that a command does not wait for NumPy to load."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these two, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "burnish", "_native", "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def burnish() -> None:
    _become("burnish")


def assay() -> None:
    _become("assay")
