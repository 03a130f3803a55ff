"""Times assay: running beside ctest and pytest-xdist, importing large logs, and opening a large page.

Usage: python assay/bench/bench.py [BUILD_FOLDER [PYTEST_PATH...]]     (built with its tests; ctest and cmake on PATH)

With paths, it times only those Python tests, from the current folder.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROUNDS = 3
TRIVIAL_CASES = 2000  # as many as tests/samples/trivial.cpp registers
PYTEST_MODULES, CASES_PER_MODULE = 60, 200
LOG_BYTES = 100_000_000
PAGE_CASES = 100_000
KERNEL_LINE = (
    "onednn_verbose,v1,primitive,exec,cpu,convolution,jit:avx2,forward_training,src:f32::blocked:aBcd8b::f0,,"
    "alg:convolution_direct,mb8_ic{0}oc32_ih28oh28kh3sh1ph1_iw28ow28kw3sw1pw1,0.25\n"
)
LOG_BODIES = {
    "kernel lines": "".join(KERNEL_LINE.format(8 << i % 4) for i in range(12)),
    "plain output": "checked 4096 elements against the reference, largest difference 1.2e-07\n" * 12,
    "markers only": "",
}


def call(command: Sequence[str | Path], folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def median_seconds(*actions: Callable[[], object]) -> list[float]:
    """The actions take turns, so that a busy spell of the machine slows them alike."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(ROUNDS):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def bench_run(assay: Path, trivial: Path, folder: Path) -> None:
    tests = "".join(
        f'add_test(NAME Case{i} COMMAND "{trivial}" --gtest_filter=Trivial.Case{i})\n' for i in range(TRIVIAL_CASES)
    )
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nenable_testing()\n{tests}"
    )
    call(["cmake", "-S", ".", "-B", "build"], folder)
    jobs = str(len(os.sched_getaffinity(0)))
    peer, alone, batched = median_seconds(
        lambda: call(["ctest", "-j", jobs], folder / "build"),
        lambda: call([assay, "run", trivial, "-j", jobs], folder),
        lambda: call([assay, "run", trivial, "-j", jobs, "--batch"], folder),
    )
    print(f"{TRIVIAL_CASES} trivial cases, {jobs} jobs: ctest {peer:.2f} s")
    print(f"  assay run          {alone:6.2f} s, {alone / peer:.3f} of ctest's time")
    print(f"  assay run --batch  {batched:6.2f} s, {batched / peer:.3f} of ctest's time")


def bench_pytest(assay: Path, folder: Path, paths: Sequence[str], title: str) -> None:
    jobs = str(len(os.sched_getaffinity(0)))
    cpu: dict[str, list[float]] = {"peer": [], "ours": []}

    def run(name: str, command: Sequence[str | Path]) -> None:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        call([*command, *paths], folder)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu[name].append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

    with tempfile.TemporaryDirectory() as scratch:
        reports = ["--history", f"{scratch}/history.db", "--html", f"{scratch}/report.html"]
        peer, ours = median_seconds(
            lambda: run("peer", [sys.executable, "-m", "pytest", "--quiet", "-n", jobs]),
            lambda: run("ours", [assay, "run", "-j", jobs, *reports, "--pytest", sys.executable]),
        )
    cpu_ratio = statistics.median(cpu["ours"]) / statistics.median(cpu["peer"])
    print(f"{title}, {jobs} workers: pytest -n {peer:.2f} s")
    print(f"  assay run --pytest {ours:6.2f} s, {ours / peer:.3f} of its time and {cpu_ratio:.3f} of its CPU time")


def write_trivial_modules(folder: Path) -> None:
    folder.mkdir()
    module = f"import pytest\n@pytest.mark.parametrize('i', range({CASES_PER_MODULE}))\ndef test(i): assert i >= 0\n"
    for number in range(PYTEST_MODULES):
        (folder / f"test_{number}.py").write_text(module)


def bench_import(assay: Path, folder: Path, shape: str) -> None:
    log = folder / "large.log"
    cases = 0
    with log.open("w") as file:
        written = 0
        while written < LOG_BYTES:
            name = f"Shapes/ConvolutionTest.MatchesReference/{cases}"
            written += file.write(f"[ RUN      ] {name}\n{LOG_BODIES[shape]}[       OK ] {name} (3 ms)\n")
            cases += 1
    (seconds,) = median_seconds(lambda: call([assay, "import", log, "--json", "large.json"], folder))
    print(f"  {shape:13}  {cases:7} cases  {seconds:5.2f} s  {log.stat().st_size / 1e6 / seconds:4.0f} MB/s")


def bench_import_of_many_files(assay: Path, folder: Path) -> None:
    names = [f"TEST-{i}.xml" for i in range(20_000)]
    for name in names:
        (folder / name).write_text('<testsuite name="s"><testcase name="a"/></testsuite>')
    few, many = median_seconds(
        lambda: call([assay, "import", "--no-history", *names[:2000]], folder),
        lambda: call([assay, "import", "--no-history", *names], folder),
    )
    print(f"importing {len(names)} files takes {many:.2f} s, {many / few:.1f} times as long as a tenth of them")


def bench_page(assay: Path, folder: Path) -> None:
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not chromedriver:
        print("the page is not timed: chromium and chromedriver are not installed")
        return
    from selenium import webdriver

    cases = [
        {
            "name": f"Shapes/ConvolutionTest.MatchesReference/{i}",
            "status": "passed" if i % 100 else "failed",
            "started": 1.7e9 + i / 100,
            "seconds": i % 97 / 100,
            "output": "checked 4096 elements against the reference\n",
        }
        for i in range(PAGE_CASES)
    ]
    (folder / "many.json").write_text(json.dumps({"version": 1, "targets": [{"name": "conv_test", "cases": cases}]}))
    for _ in range(2):  # the second page also holds the first run, for comparison
        call([assay, "import", "many.json", "--html", "many.html"], folder)
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        driver.implicitly_wait(60)

        def open_page() -> None:
            driver.get((folder / "many.html").as_uri())
            driver.find_element("id", "range")

        _, seconds = median_seconds(lambda: driver.get("about:blank"), open_page)
    print(
        f"a page of {PAGE_CASES} cases ({(folder / 'many.html').stat().st_size / 1e6:.0f} MB) opens in {seconds:.2f} s"
    )


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build/release").resolve()
    assay = build / "bin/assay"
    if paths := sys.argv[2:]:
        bench_pytest(assay, Path.cwd(), paths, " ".join(paths))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bench_run(assay, build / "assay-samples/trivial", folder)
        write_trivial_modules(folder / "python")
        bench_pytest(assay, folder, ["python"], f"{PYTEST_MODULES * CASES_PER_MODULE} trivial Python cases")
        bench_import_of_many_files(assay, folder)
        print("importing a 100 MB log into JSON and the history:")
        for shape in LOG_BODIES:
            bench_import(assay, folder, shape)
        bench_page(assay, folder)


if __name__ == "__main__":
    main()
