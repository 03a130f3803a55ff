"""Runs clang-tidy on the files named on standard input: tidy.py BUILD_FOLDER INCLUDE_FOLDER

A file is checked as part of the unit that the build compiles it in, so a unity build's headers are parsed once. A unit
that passes is remembered by the contents of all that it includes, and is not checked again until one of those changes.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish-lint"
GCC_ONLY = {"-fvect-cost-model=dynamic", "-fschedule-insns", "-fsched-pressure", "-Wno-subobject-linkage"}
JOBS = len(os.sched_getaffinity(0))


@dataclass
class Unit:
    source: Path
    directory: str = ""
    arguments: list[str] = field(default_factory=list)  # none for a file that the build does not compile
    reads: set[Path] = field(default_factory=set)


@functools.cache
def resolved(path: str) -> Path:
    return Path(path).resolve()


def portable(text: str) -> bytes:
    """Without the checkout's path, so that checkouts share the cache."""
    return text.replace(str(ROOT), "").encode()


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(portable(f"{path}\n{path.read_bytes().decode('latin-1')}")).digest()


def units_of(build: Path, include: str) -> list[Unit]:
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        arguments = [word for word in shlex.split(entry["command"]) if word not in GCC_ONLY] + [f"-isystem{include}"]
        source = resolved(entry["file"])
        if source.exists():  # a generated one may not, yet
            units.setdefault(source, Unit(source, entry["directory"], arguments))
    return list(units.values())


def find_includes(units: list[Unit], database: Path) -> None:
    scanner = ["clang-scan-deps", f"-compilation-database={database}", "-format=experimental-full", "-j", str(JOBS)]
    scanned = subprocess.run(scanner, stdout=subprocess.PIPE, text=True)
    if scanned.returncode != 0:
        sys.exit(scanned.returncode)
    by_source = {unit.source: unit for unit in units}
    for translation in json.loads(scanned.stdout)["translation-units"]:
        for command in translation["commands"]:
            by_source[resolved(command["input-file"])].reads = {resolved(path) for path in command["file-deps"]}


def units_that_cover(files: list[Path], units: list[Unit]) -> list[Unit]:
    chosen: list[Unit] = []
    # Sources go first, since their units take in most headers.
    for file in sorted(files, key=lambda file: file.suffix != ".cpp"):
        if any(file in unit.reads for unit in chosen):
            continue
        readers = [unit for unit in units if file in unit.reads]
        if readers:
            chosen.append(min(readers, key=lambda unit: len(unit.reads)))
        elif file.suffix == ".cpp":
            chosen.append(Unit(file))
    return chosen


def passes(unit: Unit, database: Path, version: bytes) -> bool:
    contents = sorted(digest_of(path) for path in unit.reads | {ROOT / ".clang-tidy"})
    record = CACHE / hashlib.sha256(b"".join([version, portable(shlex.join(unit.arguments)), *contents])).hexdigest()
    if unit.reads and record.exists():
        return True
    tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"-p={database.parent}", str(unit.source)]
    result = subprocess.run(tidy, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    elif unit.reads:
        record.touch()
    return result.returncode == 0


def main() -> int:
    files = [resolved(line) for line in sys.stdin.read().splitlines()]
    if not files:
        return 0
    units = units_of(Path(sys.argv[1]), os.path.abspath(sys.argv[2]))
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        database = Path(folder) / "compile_commands.json"
        entries = [{"file": str(u.source), "directory": u.directory, "arguments": u.arguments} for u in units]
        database.write_text(json.dumps(entries))
        find_includes(units, database)
        results = list(pool.map(lambda unit: passes(unit, database, version), units_that_cover(files, units)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
