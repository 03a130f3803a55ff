"""Drives the built assay as a user would, each test in a folder of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release")


class Outcome:
    def __init__(self, process, report_path):
        self.code = process.returncode
        self.stdout = process.stdout
        self.stderr = process.stderr
        self.report = json.loads(report_path.read_text()) if report_path.exists() else None
        self.all_cases = [case for target in (self.report or {"targets": []})["targets"] for case in target["cases"]]
        self.cases = {case["name"]: case for case in self.all_cases}
        self.statuses = {name: case["status"] for name, case in self.cases.items()}


class Assay:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "SAMPLE_FOLDER": str(folder)}
        self.servers = []

    @staticmethod
    def sample(name):
        path = BUILD / "assay-samples" / name
        if name in ("catch2", "doctest") and not path.exists():
            pytest.skip(f"{name} was not found when the tests were built")
        return path

    def options(self, variables=None):
        return {"cwd": self.folder, "env": self.environment | (variables or {}), "errors": "replace"}

    def call(self, *arguments, **variables):
        command = [BUILD / "bin/assay", *arguments]
        return subprocess.run(command, capture_output=True, timeout=120, **self.options(variables))

    def start(self, *arguments):
        command = [BUILD / "bin/assay", *arguments]
        self.servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, **self.options()))
        return self.servers[-1]

    def serve(self):
        return self.start("serve", "--port", "0").stdout.readline().strip()

    def report(self, *arguments, **variables):
        path = self.folder / "outcome.json"
        path.unlink(missing_ok=True)
        return Outcome(self.call(*arguments, "--json", path, **variables), path)

    def run(self, sample, pattern, *arguments, **variables):
        return self.report("run", self.sample(sample), "--filter", pattern, *arguments, **variables)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path


@pytest.fixture
def assay(tmp_path):
    driver = Assay(tmp_path)
    yield driver
    for server in driver.servers:
        server.kill()
        server.communicate()


@pytest.fixture(scope="session")
def kernel_run(tmp_path_factory):
    """One run of the kernel suite, with its page. It is shared because gdb and the hang take seconds."""
    driver = Assay(tmp_path_factory.mktemp("kernels"))
    outcome = driver.run("kernels", "*", "--timeout", "1", "--jobs", "2", "--html", "page.html")
    outcome.page = driver.folder / "page.html"
    return outcome
