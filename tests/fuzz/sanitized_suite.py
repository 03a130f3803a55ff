"""Runs all tests against a sanitizer build. Usage: sanitized_suite.py BUILD [PYTEST_ARGUMENT...]

With arguments it runs only pytest. A report from any process fails the run, even where its test passed.
"""

import fnmatch
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

CANNOT_RUN = {
    "*::test_memory_does_not_grow_with_the_data*": "it measures resident memory",
    "*::test_a_result_is_counted_when_its_bounds_do_not_settle_whether_it_fits": "it caps the address space",
    "*::test_only_the_public_api_is_exported": "LLVM's nm does not demangle a symbol that has a version",
    "*::test_no_library_calls_what_prints_results_or_exits_or_takes_signals": "this build refers to abort",
    "tests/install/*": "it packs and installs the release build",
}


def pytest_collection_modifyitems(items):
    """This file is a plug-in of the pytest that it starts."""
    for item in items:
        for pattern, reason in CANNOT_RUN.items():
            if fnmatch.fnmatchcase(item.nodeid, pattern):
                item.add_marker(pytest.mark.skip(reason=f"under the sanitizers: {reason}"))


def preloaded_libraries(build):
    """Python was not linked with the sanitizer, which must come first, and must find the C++ runtime as it starts."""
    listing = subprocess.check_output(["ldd", build / "bin/burnish"], text=True)
    return " ".join(re.search(rf"=> (\S*{name}\S*)", listing)[1] for name in (r"libclang_rt\.asan", r"libstdc\+\+"))


def main():
    build, arguments = Path(sys.argv[1]).resolve(), sys.argv[2:]
    reports = build / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir()
    log = f"log_path={reports}/report"
    settings = os.environ | {
        "BURNISH_BUILD_DIR": str(build),
        "BURNISH_SANITIZED": "1",
        "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
    }
    settings["OMPI_MCA_memory"] = "^patcher"  # Open MPI would write over the sanitizer's own functions
    statuses = []
    if not arguments:
        statuses.append(
            subprocess.call(
                [build / "bin/assay", "run", build, "--timeout", "3600"], env=settings | {"ASAN_OPTIONS": log}
            )
        )

    # Python and the programs that tests start leave memory unfreed, and some tests crash on purpose.
    settings["ASAN_OPTIONS"] = (
        f"{log}:detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1"
    )
    settings |= {"LD_PRELOAD": preloaded_libraries(build), "PYTHONPATH": str(HERE)}
    paths = re.search(r"^pythonpath = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.M | re.S)[1]
    paths = paths.replace(",", " ").replace("build/release", str(build))
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "sanitized_suite", "-o", f"pythonpath={paths}"]
    statuses.append(subprocess.call(command + arguments, cwd=ROOT, env=settings))

    # A mere warning is no finding: the simulated GPU's threads have stacks that the sanitizer does not know.
    found = [path for path in sorted(reports.iterdir()) if re.search(b"ERROR|runtime error", path.read_bytes())]
    for path in found[:5]:
        print(path.read_text(errors="replace"))
    print(f"{len(found)} reports from the sanitizers, in {reports}")
    sys.exit(1 if found or any(statuses) else 0)


if __name__ == "__main__":
    main()
