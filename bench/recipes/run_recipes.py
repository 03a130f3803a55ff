"""Runs the commands of docs/recipes.md as they are written there, and the first two in PyTorch too."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAMES = ["images", "texts", "language"]


def commands() -> dict[str, list[str]]:
    text = (ROOT / "docs/recipes.md").read_text().replace("\\\n", "")
    return dict(zip(NAMES, map(shlex.split, re.findall(r"^ *burnish (train .*)$", text, re.MULTILINE)), strict=True))


def timed(title: str, command: list[str | Path], folder: Path) -> None:
    print(f"\n{title}", flush=True)
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": str(ROOT / "bench")}, check=True)
    print(f"{title}: {time.perf_counter() - start:.1f} s", flush=True)


def prepare(name: str, arguments: argparse.Namespace) -> None:
    done = arguments.folder / f"{name}.prepared"
    if done.exists():
        return
    import materials

    source = arguments.fashion_mnist if name == "images" else arguments.subjectivity
    getattr(materials, f"write_{name}")(arguments.folder, source)
    done.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--subjectivity", type=Path, required=True, help="that corpus's folder in nltk_data")
    parser.add_argument("--fashion-mnist", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/recipes")
    parser.add_argument("--only", choices=["prepare", "burnish", "pytorch"])
    arguments = parser.parse_args()
    for name in arguments.recipes:
        prepare(name, arguments)
        if arguments.only in (None, "burnish"):
            timed(f"{name}, burnish", [ROOT / "build/release/bin/burnish", *commands()[name]], arguments.folder)
        if arguments.only in (None, "pytorch") and name != "language":
            timed(f"{name}, PyTorch", [sys.executable, ROOT / "bench/recipes/in_pytorch.py", name], arguments.folder)


if __name__ == "__main__":
    main()
