"""Verdicts, selection and reports, on real programs."""

import json
import re
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

PLAIN = {
    "Plain.Passes": "passed",
    "Plain.Fails": "failed",
    "Plain.Skips": "skipped",
    "Plain.DISABLED_Never": "suppressed",
    "Plain.EndsMidLine": "passed",
    "Plain.FailsThenSkips": "failed",
    "Plain.PrintsAnotherLog": "passed",
    "PlainDeathTest.Dies": "passed",
}
batch_or_not = pytest.mark.parametrize("mode", [[], ["--batch", "--jobs", "1"]], ids=["alone", "batch"])


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def has_ended(pid_file):
    try:
        return Path(f"/proc/{pid_file.read_text()}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return pid_file.exists()


def printed(case, key):
    return re.search(rf"{key}=(\S*)", case["output"])[1]


@batch_or_not
@pytest.mark.parametrize("trap", ["", "silent", "drops-status"])
def test_plain_verdicts(assay, mode, trap):
    outcome = assay.run("traps", "Plain*", *mode, TRAP=trap)
    assert outcome.statuses == PLAIN
    assert outcome.code == 1
    assert outcome.stdout.splitlines()[-1] == "4 passed, 2 failed, 2 skipped"
    assert "Which is: 2" in outcome.cases["Plain.Fails"]["output"]


def test_json_on_standard_output_stands_alone(assay):
    process = assay.call("run", assay.sample("traps"), "--filter", "Plain.Passes", "--json", "-")
    assert process.returncode == 0
    report = json.loads(process.stdout)
    assert report["version"] == 1
    (target,) = report["targets"]
    assert list(target) == ["name", "status", "started", "seconds", "cases"]
    assert list(target["cases"][0])[:7] == ["name", "status", "shard", "started", "seconds", "output", "kernel"]
    assert process.stderr.splitlines()[-1] == "1 passed, 0 failed, 0 skipped"


@batch_or_not
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Trap.ExitsZero", "exited with code 0 before the case finished"),
        ("Trap.ClaimsOkAndExits", "exited with code 0 before GoogleTest finished"),
        ("Trap.Leaks", "exited with code 23 after the case finished: SUMMARY: LeakSanitizer"),
        ("BrokenSetUp.LooksSkipped", "SetUpTestSuite or TearDownTestSuite failed: no context"),
    ],
)
def test_a_false_pass_fails_and_takes_no_other_case_with_it(assay, mode, name, message):
    outcome = assay.run("traps", name, "--filter", "Plain.Passes", "--filter", "Shared/*/0", *mode)
    assert outcome.statuses == {name: "failed", "Plain.Passes": "passed", "Shared/Context.Launches/0": "passed"}
    assert outcome.cases[name]["message"].startswith(message)


@batch_or_not
@pytest.mark.parametrize(
    ("trap", "status", "code"),
    [("global-skip", "skipped", 0), ("global-failure", "failed", 1), ("vanishing", "failed", 1)],
)
def test_cases_that_never_show(assay, mode, trap, status, code):
    outcome = assay.run("traps", "Plain.Passes", "--filter", "Plain.EndsMidLine", *mode, TRAP=trap)
    assert list(outcome.statuses.values()) == [status, status]
    assert outcome.code == code


def test_a_program_that_cannot_list_fails_and_the_others_run(assay):
    outcome = assay.run("traps", "Conv.Forward", assay.sample("kernels"), TRAP="cannot-list")
    assert outcome.statuses == {"traps": "crashed", "Conv.Forward": "passed"}
    assert outcome.code == 1


def test_a_program_without_cases_fails(assay):
    outcome = assay.report("run", shutil.which("true"))
    assert (outcome.code, outcome.statuses) == (1, {"true": "failed"})


def test_a_wrapper_script_with_only_a_printed_list(assay):
    script = f'#!/bin/sh\nexec "{assay.sample("traps")}" "$1"\n'  # drops --gtest_output, as version 1.8.0 would
    assay.write("wrapper", script).chmod(0o755)
    assert assay.report("run", "wrapper", "--filter", "Plain*").statuses == PLAIN


def test_inherited_shards_and_filters_are_cleared(assay):
    inherited = {"GTEST_TOTAL_SHARDS": "9", "GTEST_SHARD_INDEX": "8", "GTEST_FILTER": "x", "TESTBRIDGE_TEST_ONLY": "y"}
    assert assay.run("traps", "Plain*", GTEST_BRIEF="1", GTEST_COLOR="yes", **inherited).statuses == PLAIN


@batch_or_not
def test_a_time_out_ends_the_whole_group(assay, mode):
    outcome = assay.run("traps", "Trap.Hangs", "--filter", "Shared/*/0", "--timeout", "0.7", "--no-trace", *mode)
    assert outcome.statuses == {"Trap.Hangs": "timed_out", "Shared/Context.Launches/0": "passed"}
    assert eventually(lambda: has_ended(assay.folder / "hung"))


def test_a_leftover_child_hangs_nothing(assay):
    assert assay.run("traps", "Trap.LeavesChild").statuses == {"Trap.LeavesChild": "passed"}
    assert eventually(lambda: has_ended(assay.folder / "left"))


def test_output_keeps_its_head_and_tail(assay):
    (case,) = assay.run("traps", "Trap.Floods").all_cases
    assert case["status"] == "passed"
    assert len(case["output"]) < 140_000
    assert all(words in case["output"] for words in ("first words", "bytes left out", "last words"))


def test_ctrl_c_still_writes_the_reports(assay):
    filters = ["--filter", "Plain.Passes", "--filter", "Trap.Hangs", "--filter", "Trap.Floods"]
    process = assay.start("run", assay.sample("traps"), *filters, "-j1", "--json", "r.json", "--html", "r.html")
    assert eventually((assay.folder / "hung").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    cases = json.loads((assay.folder / "r.json").read_text())["targets"][0]["cases"]
    assert [case["status"] for case in cases] == ["passed", "skipped", "suppressed"]
    assert (assay.folder / "r.html").read_text().rstrip().endswith("</html>")
    assert eventually(lambda: has_ended(assay.folder / "hung"))


def test_retries_tell_flaky_from_failed(assay):
    outcome = assay.run("traps", "*.Fails", "--filter", "Trap.FailsOnce", "--retries", "2")
    attempts = {name: [attempt["status"] for attempt in case["attempts"]] for name, case in outcome.cases.items()}
    assert attempts == {"Plain.Fails": ["failed"] * 3, "Trap.FailsOnce": ["failed", "passed"]}
    assert outcome.statuses == {"Plain.Fails": "failed", "Trap.FailsOnce": "flaky"}


def test_a_skipped_retry_hides_no_failure(assay):
    assert assay.run("traps", "Trap.SkipsItsRetry", "--retries", "1").statuses == {"Trap.SkipsItsRetry": "failed"}


def test_rerun_takes_all_of_a_program_that_could_not_list(assay):
    assay.run("traps", "Plain*", TRAP="cannot-list")
    assert assay.run("traps", "Plain*", "--rerun-failed").statuses == PLAIN


def test_repeats_go_on_until_a_failure(assay):
    outcome = assay.run("traps", "*.Passes*", "--repeat", "4")
    assert outcome.statuses == {"Plain.Passes": "passed", "Trap.PassesOnce": "failed"}
    assert [len(case["attempts"]) for case in outcome.all_cases] == [4, 2]


def test_shards_cover_everything_once_and_merge(assay):
    for k in (1, 2, 3):
        assay.call("run", assay.sample("traps"), "--filter", "Plain*", "--shard", f"{k}/3", "--json", f"{k}.json")
    merged = assay.report("import", "1.json", "2.json", "3.json")
    assert len(merged.report["targets"]) == 1
    assert len(merged.all_cases) == len(PLAIN)
    assert merged.statuses == PLAIN
    shard = merged.cases["Plain.Passes"]["shard"]
    assert assay.run("traps", "Plain.Passes", "--shard", f"{shard}/3").statuses == {"Plain.Passes": "passed"}


def test_failures_then_slow_cases_go_first(assay):
    selection = ["Plain.Passes", "--filter", "Slots/*/0", "--filter", "Shared/*/2", "--jobs", "1"]
    assay.write(
        "past.xml",
        '<testsuites name="assay"><testsuite name="traps"><testcase name="Plain.Passes" time="1"/>'
        '<testcase name="Slots/Device.IsMineAlone/0" time="9"/>'
        '<testcase name="Shared/Context.Launches/2" time="0"><failure/></testcase></testsuite></testsuites>',
    )
    assay.call("import", "past.xml")
    cases = sorted(assay.run("traps", *selection).all_cases, key=lambda case: case["started"])
    assert [case["name"][:5] for case in cases] == ["Share", "Slots", "Plain"]


def test_rerun_takes_the_last_failures(assay):
    assay.run("traps", "Plain*", "--filter", "Trap.FailsOnce", "--exclude", "*ThenSkips")
    assert assay.run("traps", "*", "--rerun-failed").statuses == {"Plain.Fails": "failed", "Trap.FailsOnce": "passed"}
    assert assay.run("traps", "*", "--rerun-failed").statuses == {"Plain.Fails": "failed"}


def test_a_batch_shares_a_process_until_a_failure(assay):
    cases = assay.run("traps", "Shared/*", "--batch", "--jobs", "1").all_cases
    assert [case["status"] for case in cases] == ["passed", "passed", "failed", "passed", "passed", "passed"]
    pids = [printed(case, "pid") for case in cases]
    assert pids[0] == pids[1]
    assert pids[2] != pids[3] == pids[4] == pids[5]


def test_device_slots_are_apart_from_jobs(assay):
    outcome = assay.run("traps", "Slots/*", "--filter", "Shared/*/0", "-j6", "--gpus", "3,5", "--gpu-filter", "Slots/*")
    assert outcome.code == 0
    assert printed(outcome.cases.pop("Shared/Context.Launches/0"), "device") == "-1"
    assert {printed(case, "device") for case in outcome.cases.values()} == {"3", "5"}


@pytest.mark.parametrize(
    ("name", "status", "kernel", "state"),
    [
        ("Conv.Backward", "crashed", "conv_backward_weights", "running"),
        ("Pool.Deadlocks", "timed_out", "max_pool", "running"),
        ("Reorder.AbortsAfterwards", "crashed", "reorder", "last finished"),
        ("Gather.LaunchFails", "failed", "gather", "running"),
    ],
)
def test_the_kernel_is_named(kernel_run, name, status, kernel, state):
    case = kernel_run.cases[name]
    assert (case["status"], case["kernel"], case["kernel_state"]) == (status, kernel, state)
    assert f"{state}: {kernel}" in kernel_run.stdout


def test_a_crash_comes_with_its_signal_and_a_command(kernel_run):
    case = kernel_run.cases["Conv.Backward"]
    assert case["signal"] == "SIGSEGV"
    assert [kernel["name"] for kernel in case["kernels"]] == ["conv_forward", "conv_backward_data"]
    again = subprocess.run(case["reproduce"], shell=True, capture_output=True, cwd=kernel_run.page.parent)
    assert again.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_a_crash_comes_with_a_backtrace(kernel_run):
    assert "write_out_of_bounds" in kernel_run.cases["Conv.Backward"]["backtrace"]


def test_failures_are_grouped_by_cause(kernel_run):
    assert kernel_run.stdout.startswith('4 cases: C++ exception with description "no kernel for N"')


@batch_or_not
def test_catch2(assay, mode):
    outcome = assay.run("catch2", "*", "--no-trace", *mode)
    odd_names = dict.fromkeys(['a, b [c] \\ "d" *', "~tilde", "-dash"], "passed")
    assert outcome.statuses == odd_names | {
        "passes": "passed",
        "fails": "failed",
        "skips": "skipped",
        "may fail": "passed",
        "exits": "failed",
        "crashes": "crashed",
        "twin": "passed",
        "TWIN": "failed",
    }
    assert "2 == 3" in outcome.cases["fails"]["message"]
    assert "said by the case" in outcome.cases["passes"]["output"]


def test_catch2_does_not_swallow_the_trace(assay):
    assert assay.run("catch2", "crashes", PATH="").cases["crashes"]["kernel"] == "softmax"


@batch_or_not
def test_doctest(assay, mode):
    outcome = assay.run("doctest", "*", "--no-trace", *mode)
    assert outcome.statuses == {
        "passes": "passed",
        "PASSES": "failed",
        "is off": "suppressed",
        "throws": "failed",
        "may fail": "passed",
        "exits": "failed",
        "crashes": "crashed",
        "*": "passed",
        "a, b": "passed",
        "good/ends the file": "passed",
        "bad/ends the file": "failed",
    }
    assert "out of cheese" in outcome.cases["throws"]["message"]


def test_junit_is_well_formed_and_keeps_every_status(assay):
    more = ["--filter", "Trap.PrintsAnything", "--filter", "Trap.FailsOnce", "--filter", "Reorder.*", "--no-trace"]
    outcome = assay.run("traps", "Plain*", assay.sample("kernels"), *more, "--retries", "1", "--junit", "r.xml")
    case = ElementTree.parse(assay.folder / "r.xml").find(".//testcase[@name='Trap.PrintsAnything']")
    assert case.find("failure").get("message") == "<b>&amp;</b>"
    assert "]]> \\x01\ufffd\\x00 red" in case.findtext("system-out")
    assert assay.report("import", "r.xml").statuses == outcome.statuses


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shard", "0/2"], "--shard cannot be '0/2'"),
        (["--shard", "3/2"], "--shard cannot be '3/2'"),
        (["--jobs", "0"], "--jobs"),
        (["--timeout", "-1"], "--timeout"),
        (["--filter", "Nothing"], "no case is left"),
        (["--rerun-failed"], "no earlier run"),
        (["--per-gpu", "2"], "--gpus"),
        (["--html", "notes.txt/page.html"], "notes.txt/page.html: cannot write"),
        (["missing"], "missing: no such program"),
        (["notes.txt"], "assay import"),
        (["."], "no CTestTestfile.cmake"),
    ],
)
def test_bad_usage(assay, arguments, message):
    assay.write("notes.txt", "words")
    process = assay.call("run", assay.sample("traps"), *arguments)
    assert process.returncode == 2
    assert message in process.stderr


def test_the_case_that_poisoned_a_batch_is_named(assay):
    victim = assay.run("traps", "Order.*", "--batch", "--jobs", "1").cases["Order.NeedsCleanState"]
    assert (victim["status"], victim["poisoned_by"]) == ("failed", ["Order.LeavesState"])
    assert "[  FAILED  ] Order.NeedsCleanState" in assay.shell(victim["reproduce"]).stdout
