"""Runs each fuzzer for some seconds of CPU time. What one finds goes to BUILD/fuzz/NAME/found, and fails the run."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from fuzz_seeds import ROOT, SEEDS

# The fuzzers take the strings in these sources as words to try.
WORDS = {
    "arrays": "src/data/{formats/npy,sparse_scipy}.cpp",
    "tables": "src/data/{formats/csv,formats/conll,text,sparse_matrix_market}.cpp",
    "images": "src/data/image/preparation.cpp",
    "boxes": "src/data/{boxes/*,image/outlines}.cpp",
    "sounds": "src/data/audio/*.cpp",
    "tokenizers": "src/data/tokenizer/*.cpp",
    "safetensors": "src/{checkpoint/safetensors,train/checkpoints,train/step/update,model/adapt/*}.cpp",
    "tensorflow": "src/checkpoint/tensorflow_bundle.cpp",
    "onnx": "src/onnx/operators/*.cpp",
    "assay": "assay/src/{import,results,frameworks,ctest}/*.cpp",
}
NUMBERS = ["-1", "2147483647", "4294967296", "36028797018963968", "9223372036854775807", "1e308", "null"]


def words_for(name):
    sources = subprocess.check_output(["bash", "-c", f"grep -hv '#include' {WORDS[name]}"], cwd=ROOT, text=True)
    return re.findall(r'"([\w.:<>/=%-]{2,32})"', sources, re.ASCII)


def prepare(name, build):
    folder = build / "fuzz" / name
    (folder / "found").mkdir(parents=True, exist_ok=True)
    if not (folder / "corpus").exists():
        seeds = list(SEEDS[name]())
        (folder / "corpus").mkdir()
        for number, seed in enumerate(seeds):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted({*words_for(name), *NUMBERS})))
    return folder


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(name, build, seconds, options):
    """The fuzzer's own time limit counts the clock's seconds, which a busy machine makes worth little."""
    folder = prepare(name, build)
    limits = ["-max_len=4096", "-timeout=120", "-malloc_limit_mb=512", "-rss_limit_mb=3072"]
    command = [build / "bin" / f"fuzz_{name}", "corpus", "-dict=words", "-artifact_prefix=found/", *limits]
    settings = {"TMPDIR": "/dev/shm", "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "-print_final_stats=1", *options], cwd=folder, stderr=log, env=settings | dict(os.environ)
        )
        used = 0.0
        while process.poll() is None and (used := cpu_seconds(process)) < seconds:
            time.sleep(0.5)
        process.send_signal(signal.SIGUSR1)
        is_clean = process.wait() == 0
    said = (folder / "log").read_text(errors="replace")
    runs, edges = (int([0, *re.findall(pattern, said)][-1]) for pattern in (r"executed_units: (\d+)", r" cov: (\d+)"))
    print(
        json.dumps({"target": name, "clean": is_clean, "cpu_seconds": round(used), "runs": runs, "edges": edges}),
        flush=True,
    )
    if not is_clean:
        print(f"see {folder / 'log'}", file=sys.stderr)
    return is_clean


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other option goes to libFuzzer.")
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help=f"all unless given: {', '.join(SEEDS)}")
    parser.add_argument("--seconds", type=float, default=600)
    arguments, options = parser.parse_known_args()
    build = arguments.build.resolve()
    sys.path += [str(ROOT / "tests/checkpoint"), str(ROOT / "tests/onnx")]
    # The tests that give the seeds import the module, which only a Python with the sanitizer preloaded could load.
    sys.modules["burnish"] = sys.modules["burnish._containers"] = mock.Mock()
    results = [fuzz(name, build, arguments.seconds, options) for name in arguments.targets or SEEDS]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
