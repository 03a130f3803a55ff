"""The GPU bundle as its host meets it, but on the simulator. Only `make test-gpu-bundle` runs this."""

import gzip
import json
import re
import subprocess
import tarfile

import pytest
from toolchain import ROOT, cached

ARCHIVE = ROOT / "build/burnish-gpu.tar.gz"
HOST_PATH = f"{ROOT}/.env/gpu-host/bin:/usr/bin:/bin"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="tar")
    return folder


def run(host, *words, status=0, **settings):
    """Gives what it added to the summary. A simulated GPU on a few cores is given longer than a real one."""
    settings = {
        "SIMULATED": "1",
        "STAGE_SECONDS": "3000",
        "BURNISH_SIMULATOR_COMPILER": cached("CMAKE_CXX_COMPILER"),
    } | settings
    environment = {"PATH": HOST_PATH, "HOME": str(host)} | settings
    result = subprocess.run(
        ["burnish-gpu/run", "out", *words], cwd=host, env=environment, capture_output=True, text=True
    )
    print(result.stdout)
    assert result.returncode == status, result.stdout + result.stderr
    assert (host / "out/summary.md").read_text().endswith(result.stdout)
    return result.stdout


def cases_in(host):
    report = json.loads(gzip.decompress((host / "out/tests.json.gz").read_bytes()))
    return [case for target in report["targets"] for case in target["cases"]]


def test_with_no_gpu_no_stage_passes(host):
    assert "the NVIDIA driver is missing" in run(host, "smoke", status=2, SIMULATED="")


def test_the_smoke_test_needs_no_python_and_under_a_minute(host):
    assert re.search(r"\b[1-9]\d* passed, 0 failed, 0 skipped", run(host, "smoke", PYTHON="absent", STAGE_SECONDS=""))


def test_a_poisoned_context_costs_one_case_and_names_its_kernel(host):
    chosen = [
        word for name in ("cosh", "cumsum_1d", "det_2d") for word in ("--filter", f"*test_case[*node/test_{name}]")
    ]
    run(host, "tests", *chosen, status=1, BURNISH_SIMULATOR_FAIL="run:cumulative_sum")
    cases = sorted(cases_in(host), key=lambda case: case["started"])
    assert [(case["status"], case["kernel"]) for case in cases] == [
        ("passed", None),
        ("failed", "CumulativeSum"),
        ("passed", None),
    ]


def test_a_stage_that_runs_out_of_time_keeps_its_results(host):
    assert "stopped at its limit" in run(host, "tests", status=124, STAGE_SECONDS="45")
    assert {"passed", "suppressed"} <= {case["status"] for case in cases_in(host)}


def test_the_tests_pass(host):
    run(host, "tests")
    cases = cases_in(host)
    assert len({case["name"] for case in cases}) == len(cases)
    assert sum(case["status"] == "passed" for case in cases) > 3000


def test_the_benchmark_times_every_peer(host):
    summary = run(host, "bench", "mlp", "smollm2-tiny", "--peer-device=cpu:0", "--rounds=1")
    assert "Geometric mean" in summary and re.search(r"smollm2-tiny .* ms .* ms .*\*\*[\d.]+\*\*", summary)


def test_the_profile_names_kernels(host):
    run(host, "profile", "mlp", "smollm2-tiny", "--precision=bf16")
    assert {"cublasLt", "cudnn", "token_loss"} <= set(re.findall(r"\w+", (host / "out/profile.log").read_text()))


def test_a_command_gets_the_bundles_settings(host):
    assert "/nvidia/cudnn/lib" in run(host, "command", "sh", "-c", "echo $LD_LIBRARY_PATH | tr : '\n'")


def test_all_stages_leave_at_most_eight_small_files(host):
    files = list((host / "out").iterdir())
    assert len(files) <= 8 and all(file.is_file() and file.stat().st_size < 16 << 20 for file in files)
