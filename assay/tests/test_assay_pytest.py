"""Python tests, on real workers, beside pytest itself."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

KINDS = """
import logging, sys, unittest, pytest

@pytest.fixture
def breaks_before(): raise RuntimeError("no database")

@pytest.fixture
def breaks_after():
    yield
    raise RuntimeError("still open")

def test_passes(record_property):
    print("said", end="")
    record_property("loss", 0.5)

def test_fails():
    logging.warning("logged")
    assert 1 + 1 == 3

def test_skips(): pytest.skip("no device")
@pytest.mark.xfail(reason="known")
def test_xfails(): assert False
@pytest.mark.xfail(reason="known")
def test_xpasses(): pass
@pytest.mark.xfail(strict=True)
def test_xpasses_strictly(): pass
def test_set_up(breaks_before): pass
def test_tear_down(breaks_after): pass
def test_exits(): sys.exit(0)
def test_captures(capfd):
    print("mine")
    assert capfd.readouterr().out == "mine\\n"

@pytest.mark.slow
@pytest.mark.parametrize("size, kind", [(1, "a b"), (2, "\\xe4::]")])
def test_sized(size, kind): assert size == 1

class TestOld(unittest.TestCase):
    def test_parts(self):
        for i in range(2):
            with self.subTest(i): self.assertEqual(i, 0)
"""
DEATHS = """
import ctypes, os, time, pytest
def test_before(): open("pids", "a").write(f"{os.getpid()} ")
def test_crashes():
    if os.environ.get("BURNISH_VERBOSE"):
        os.write(2, b"burnish_verbose,start,cpu,softmax,hwy,n,4x4\\n")
    ctypes.string_at(0)
def test_between(): open("pids", "a").write(f"{os.getpid()} ")
def test_next(): open("pids", "a").write(f"{os.getpid()} ")
def test_hangs(): time.sleep(100)
def test_quits(): os._exit(0)
def test_ends_the_session(): pytest.exit("enough", 0)
def test_forks():
    if child := os.fork(): os.waitpid(child, 0)
def test_after(): print("\\x1b[", end="")
"""
POISON = """
import os, pytest
@pytest.mark.parametrize("i", range(12))
def test_earlier(i):
    if i == 4: os.environ["MODE"] = "odd"
"""


def test_every_kind_of_result_is_told_apart(assay):
    assay.write("test_kinds.py", KINDS)
    assay.write("test_broken.py", "import os\nimport no_such_module\n")
    assay.write("test_optional.py", "import pytest\npytest.importorskip('no_such_module')\n")
    outcome = assay.pytest(".", "--no-bisect")
    found = {name.removeprefix("test_kinds.py::"): (c["status"], c.get("outcome")) for name, c in outcome.cases.items()}
    assert found == {
        "test_broken.py": ("failed", "error in collection"),
        "test_optional.py": ("skipped", None),
        "test_passes": ("passed", None),
        "test_fails": ("failed", None),
        "test_skips": ("skipped", None),
        "test_xfails": ("skipped", "expected failure"),
        "test_xpasses": ("passed", "unexpected pass"),
        "test_xpasses_strictly": ("failed", "unexpected pass"),
        "test_set_up": ("failed", "error in set-up"),
        "test_tear_down": ("failed", "error in tear-down"),
        "test_exits": ("failed", None),
        "test_captures": ("passed", None),
        "test_sized[1-a b]": ("passed", None),
        "test_sized[2-\\xe4::]]": ("failed", None),
        "TestOld::test_parts": ("failed", None),
    }
    assert outcome.code == 1
    passes, fails = (outcome.cases[f"test_kinds.py::test_{name}"] for name in ("passes", "fails"))
    assert (passes["output"], passes["properties"]) == ("said\n", [{"name": "loss", "value": "0.5"}])
    assert (fails["message"], fails["location"]) == ("assert (1 + 1) == 3", "test_kinds.py:18")
    assert "logged" in fails["output"] and "1 failed" in assay.shell(fails["reproduce"]).stdout
    assert outcome.cases["test_kinds.py::test_sized[1-a b]"]["parameters"] == "size=1, kind='a b'"
    assert outcome.cases["test_broken.py"]["location"] == "test_broken.py:2"
    assert "No module named 'no_such_module'" in outcome.cases["test_broken.py"]["message"]

    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "test_kinds.py"]
    listed = subprocess.run(command, capture_output=True, **assay.options()).stdout.partition("\n\n")[0]
    assert listed.splitlines() == [name for name in outcome.cases if "::" in name]


def test_markers_are_labels_and_node_ids_are_paths(assay):
    assay.write("test_kinds.py", KINDS)
    assert len(assay.pytest(".", "--label", "slow", "--no-bisect").cases) == 2
    assert assay.pytest("test_kinds.py::test_passes").statuses == {"test_kinds.py::test_passes": "passed"}


def test_a_death_costs_one_case(assay):
    assay.write("test_deaths.py", DEATHS)
    outcome = assay.pytest("test_deaths.py", "--timeout", "1", "--no-bisect")
    cases = {name.partition("::test_")[2]: case for name, case in outcome.cases.items()}
    dead = {"crashes": "crashed", "hangs": "timed_out", "quits": "failed", "ends_the_session": "failed"}
    assert {name: case["status"] for name, case in cases.items() if case["status"] != "passed"} == dead
    assert len(cases) == 9 and outcome.code == 1
    before, between, following = (assay.folder / "pids").read_text().split()  # each ran once
    assert before != between == following
    crash, hang = cases["crashes"], cases["hangs"]
    assert (crash["signal"], crash["kernel"], crash["location"]) == ("SIGSEGV", "softmax", "test_deaths.py:7")
    assert re.search(r"in string_at\n.*test_deaths.py\", line 7 in test_crashes\n$", crash["python_stack"])
    assert "line 10 in test_hangs" in hang["python_stack"]
    if shutil.which("gdb"):
        assert "string_at" in crash["backtrace"] and "sleep" in hang["backtrace"]


def test_a_module_that_kills_its_importer_costs_only_itself(assay):
    assay.write("test_a.py", "def test_a(): pass")
    assay.write("test_b.py", "import ctypes\nctypes.string_at(0)")
    assay.write("test_c.py", "import os\nos._exit(0)")
    assay.write("test_d.py", "def test_d(): pass")
    outcome = assay.pytest("-j2")
    passed = dict.fromkeys(["test_a.py::test_a", "test_d.py::test_d"], "passed")
    assert outcome.statuses == passed | {"test_b.py": "crashed", "test_c.py": "failed"}
    assert 'test_b.py", line 2' in outcome.cases["test_b.py"]["python_stack"]


@pytest.mark.parametrize(
    ("conftest", "status"),
    [
        ("import pytest\n@pytest.fixture(scope='session', autouse=True)\ndef f():\n yield\n 1 / 0", "failed"),
        ("import atexit, os\natexit.register(os.abort)", "crashed"),
        ("def pytest_sessionfinish(session): session.exitstatus = 1", "failed"),
        ("import no_such_module", "failed"),
        ("def pytest_runtest_protocol(): return True", "failed"),
    ],
    ids=["session's tear-down", "exit", "a plugin's status", "conftest", "never called"],
)
def test_a_fault_outside_the_cases_is_not_lost(assay, conftest, status):
    assay.write("conftest.py", conftest)
    assay.write("test_a.py", "def test_a(): pass")
    outcome = assay.pytest(".")
    assert (outcome.code, list(outcome.statuses.values())) == (1, [status])


@pytest.mark.parametrize("second_time", ["os._exit(0)", "del test_b"])
def test_cases_that_a_later_worker_cannot_run_fail(assay, second_time):
    again = f"if os.path.exists('seen'): {second_time}\nopen('seen', 'w')"
    assay.write("test_a.py", f"import os\ndef test_a(): os._exit(1)\ndef test_b(): pass\n{again}")
    outcome = assay.pytest("test_a.py", "--no-trace", "--no-bisect")
    assert list(outcome.statuses.values()) == ["crashed", "failed"]


def test_fixtures_are_set_up_once_for_their_scope(assay):
    fixture = "@pytest.fixture(scope='{0}', autouse=True)\ndef {0}():\n note('{0}')\n yield\n note('{0}-end')\n"
    note = "import os, pytest\ndef note(word): open('notes', 'a').write(word + ' ')\n"
    assay.write("conftest.py", note + fixture.format("session") + fixture.format("module"))
    for name in "abcd":
        body = f"open('{name}.pids', 'a').write(f'{{os.getpid()}} ')"
        assay.write(
            f"{name}/test_{name}.py",
            f"import os, pytest\n@pytest.mark.parametrize('i', range(20))\ndef test(i): {body}",
        )
    assay.write("pytest.ini", "[pytest]\naddopts = -p xdist -n 2 -x --basetemp=scratch")
    assert assay.pytest("-j2").stdout == "80 passed, 0 failed, 0 skipped\n"
    pids = [set((assay.folder / f"{name}.pids").read_text().split()) for name in "abcd"]
    assert all(len(each) == 1 for each in pids)
    workers = len(set.union(*pids))
    assert workers <= 2
    expected = ["module", "module-end"] * 4 + ["session", "session-end"] * workers
    assert sorted((assay.folder / "notes").read_text().split()) == sorted(expected)


def test_a_marked_module_runs_last_and_sees_the_shared_folder(assay):
    start = "import os, time, pytest\nfolder = os.environ['ASSAY_SHARED_FOLDER']\n"
    for name in "bc":
        assay.write(f"test_{name}.py", start + f"def test(): time.sleep(0.2); open(folder + '/{name}', 'w')")
    assay.write("test_a.py", start + "@pytest.mark.assay(last=True)\ndef test(): assert len(os.listdir(folder)) == 2")
    assert assay.pytest("-j3").code == 0


def test_the_poisoner_is_named_with_a_command_that_shows_it(assay):
    assay.write("test_a.py", POISON)
    assay.write(
        "test_b.py", "import os\ndef test_victim(): assert 'MODE' not in os.environ\ndef test_wrong(): assert 0"
    )
    outcome = assay.pytest("-j1")
    victim = outcome.cases["test_b.py::test_victim"]
    assert (victim["status"], victim["poisoned_by"]) == ("failed", ["test_a.py::test_earlier[4]"])
    assert "1 failed, 1 passed" in assay.shell(victim["reproduce"]).stdout
    assert "poisoned by test_a.py::test_earlier[4]" in outcome.stdout
    assert "poisoned_by" not in outcome.cases["test_b.py::test_wrong"]


def test_a_retry_gets_a_fresh_worker(assay):
    assay.write("test_a.py", "seen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert not seen")
    assert list(assay.pytest("--retries", "1").statuses.values()) == ["passed", "flaky"]


def test_python_and_cpp_share_a_run_and_its_shards(assay):
    for name in "abcd":
        assay.write(f"py/test_{name}.py", "def test_1(): pass\ndef test_2(): pass")
    chosen = [assay.sample("traps"), "py", "--filter", "py/*", "--filter", "Plain.Passes"]
    whole = assay.pytest(*chosen)
    assert list(whole.statuses.values()) == ["passed"] * 9
    times = assay.write("times.json", json.dumps(whole.report))
    shards = [assay.pytest(*chosen, "--shard", f"{k}/2", "--shard-times", times) for k in (1, 2)]
    assert sorted(name for shard in shards for name in shard.cases) == sorted(whole.cases)
    targets = [target["name"] for shard in shards for target in shard.report["targets"]]
    assert len(targets) == len(set(targets))


def test_ctrl_c_keeps_the_verdicts_so_far(assay):
    assay.write(
        "test_a.py",
        "import time\ndef test_a(): pass\ndef test_b(): open('hung', 'w'); time.sleep(100)\ndef test_c(): pass",
    )
    process = assay.start("run", "--pytest", sys.executable, "test_a.py", "--json", "r.json")
    while not (assay.folder / "hung").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    cases = json.loads((assay.folder / "r.json").read_text())["targets"][0]["cases"]
    assert [case["status"] for case in cases] == ["passed", "skipped", "suppressed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pytest", "./bare", "test_a.py"], "./bare cannot import pytest"),
        (["--pytest", "empty"], "it takes a Python interpreter"),
        (["--pytest", sys.executable, "missing.py"], "missing.py: no such file"),
        (["--pytest", sys.executable, "test_a.py::absent"], "not found"),
        (["--pytest", sys.executable, "empty"], "pytest finds no tests in empty"),
        (["--pytest", sys.executable, "--label", "slow"], "matches no label"),
        (["test_a.py"], "give --pytest"),
        ([], "PATH is required"),
    ],
)
def test_bad_usage(assay, arguments, message):
    assay.write("test_a.py", "def test_a(): pass")
    assay.write("empty/notes.txt", "")
    assay.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n').chmod(0o755)
    process = assay.call("run", *arguments)
    assert process.returncode == 2 and message in process.stderr
