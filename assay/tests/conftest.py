"""Drives the built assay as a user would, each test in a folder of its own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release")
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(p NONE)
enable_testing()
function(shell name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  if(ARGN)
    set_tests_properties(${name} PROPERTIES ${ARGN})
  endif()
endfunction()
"""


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
        self.environment.pop("GITHUB_ACTIONS", None)  # the failures here are meant
        self.servers = []

    @staticmethod
    def sample(name):
        path = BUILD / "assay-samples" / name
        if name in ("catch2", "doctest") and not path.exists():
            pytest.skip(f"{name} was not found when the tests were built")
        return path

    def options(self, variables=None):
        return {"cwd": self.folder, "env": self.environment | (variables or {}), "errors": "replace"}

    def call(self, *arguments, stdin="", **variables):
        command = [BUILD / "bin/assay", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, timeout=120, **self.options(variables))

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

    def pytest(self, *arguments, **variables):
        """Other projects' plugins stay out, since each worker would take time to import them."""
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
        return self.report("run", "--pytest", sys.executable, *arguments, **variables)

    def shell(self, line):
        """Runs a command that a report gave."""
        options = self.options({"PATH": f"{BUILD / 'bin'}:{self.environment['PATH']}"})
        return subprocess.run(line, shell=True, capture_output=True, timeout=120, **options)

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
def cmake():
    """The cmake that built the project, which need not be on PATH."""
    return Path(re.search("^CMAKE_COMMAND:INTERNAL=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1])


@pytest.fixture
def configure(assay, cmake):
    """Configures a project of these tests in build/. shell(NAME SCRIPT PROPERTY...) adds one."""

    def configure(tests, *arguments):
        assay.write("CMakeLists.txt", PROJECT + tests)
        path = {"PATH": f"{cmake.parent}:{assay.environment['PATH']}"}  # for ninja
        subprocess.run([cmake, "-S.", "-Bbuild", *arguments], check=True, capture_output=True, **assay.options(path))

    return configure


@pytest.fixture
def ctest(assay, cmake):
    """Runs ctest, and gives its own word for each test: Passed, Failed, Skipped, Timeout, Not Run and so on."""

    def ctest(*arguments):
        process = subprocess.run([cmake.with_name("ctest"), *arguments], capture_output=True, **assay.options())
        words = "Passed|Failed|Skipped|Timeout|Exception|Not Run \\(Disabled\\)|Not Run"
        return dict(re.findall(rf"Test +#\d+: (\S+) \.+[ *]*({words})", process.stdout))

    return ctest


@pytest.fixture(scope="session")
def kernel_run(tmp_path_factory):
    """One run of the kernel suite, with its page. It is shared because gdb and the hang take seconds."""
    driver = Assay(tmp_path_factory.mktemp("kernels"))
    outcome = driver.run("kernels", "*", "--timeout", "1", "--jobs", "2", "--html", "page.html")
    outcome.page = driver.folder / "page.html"
    return outcome
