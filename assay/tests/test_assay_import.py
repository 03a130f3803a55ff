"""Importing files, the history that keeps them, and the server that shows it."""

import base64
import csv
import json
import sqlite3
import subprocess
import urllib.error
import urllib.request
import zlib
from contextlib import closing
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
GROUPS = {
    "passed": ("passed", "flaky"),
    "failed": ("failed", "crashed", "timed_out"),
    "skipped": ("skipped", "suppressed"),
}
LOG = "[==========] Running 2 tests from 1 test suite.\n[ RUN      ] Ä.a\n[       OK ] Ä.a (1 ms)\n[ RUN      ] Ä.b\n"


def junit(*cases):
    return "<testsuites><testsuite name='S'>" + "".join(cases) + "</testsuite></testsuites>"


def case(name, inside=""):
    return f"<testcase classname='S' name='{name}'>{inside}</testcase>"


def get(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers)) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@pytest.mark.parametrize("folder", ["results", "pasted"])
def test_model_labelled_counts(assay, folder):
    table = SHARED / folder / "expected.tsv"
    if not table.exists():
        pytest.skip("../shared is not beside the repository")
    expected, found = {}, {}
    for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
        outcome = assay.report("import", table.parent / row["file"], "--no-history")
        counts = [sum(case["status"] in statuses for case in outcome.all_cases) for statuses in GROUPS.values()]
        found[row["file"]] = [outcome.code, len(outcome.all_cases), *counts]
        expected[row["file"]] = [0, *(int(row[column]) for column in ("cases", *GROUPS))]
    assert expected
    assert found == expected


def test_the_three_reports_of_one_googletest_run_agree(assay):
    command = [assay.sample("kernels"), "--gtest_filter=Sparse/*:Conv.Forward", "--gtest_color=yes"]
    for kind in ("xml", "json"):
        process = subprocess.run([*command, f"--gtest_output={kind}:r.{kind}"], capture_output=True, **assay.options())
    assay.write("r.log", process.stdout)
    log, xml, as_json = (assay.report("import", f"r.{kind}") for kind in ("log", "xml", "json"))
    assert log.statuses == xml.statuses == as_json.statuses
    assert log.stdout.splitlines()[-1] == "19 passed, 4 failed, 2 skipped"


@pytest.mark.parametrize(
    "content",
    [
        LOG.encode("utf-16"),
        LOG.encode("utf-8-sig"),
        LOG.encode("latin-1"),
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r"),
        LOG.replace(" ", "\N{NO-BREAK SPACE}"),
        f"<details>\nIt broke:\n```\n{LOG}```\n",
    ],
    ids=["utf-16", "bom", "latin-1", "crlf", "cr", "no-break", "markdown"],
)
def test_a_log_however_it_was_saved(assay, content):
    assert assay.report("import", assay.write("paste", content)).statuses == {"Ä.a": "passed", "Ä.b": "crashed"}


def test_a_report_pasted_with_its_fence(assay):
    assay.write("paste", "```xml\r\n" + junit(case("a", f"<system-out>{LOG}</system-out>")) + "\r\n```\r\n")
    assert assay.report("import", "paste").statuses == {"S.a": "passed"}


def test_compressed_ctest_output(assay):
    value = base64.b64encode(zlib.compress(b"many words\n" * 9)).decode()
    results = (
        f'<Results><Measurement><Value encoding="base64" compression="gzip">{value}</Value></Measurement></Results>'
    )
    assay.write("Test.xml", f'<Site><Testing><Test Status="passed"><Name>a</Name>{results}</Test></Testing></Site>')
    assert assay.report("import", "Test.xml").cases["a"]["output"] == "many words\n" * 9


def test_a_bazel_tree(assay):
    assay.write("logs/a/b/conv_test/shard_1_of_2/test.xml", junit(case("one")))
    assay.write("logs/a/b/conv_test/shard_2_of_2/test.xml", junit(case("two")))
    assay.write("logs/a/b/conv_test/shard_2_of_2/test_attempts/attempt_1.xml", junit(case("two", "<failure/>")))
    assay.write("logs/top_test/test.xml", junit(case("three", "<error/>")))
    assay.write("logs/cut_test/test.xml", "<testsuites><testsu")
    (assay.folder / "bazel-testlogs").symlink_to("logs")
    outcome = assay.report("import", "bazel-testlogs")
    assert [target["name"] for target in outcome.report["targets"]] == ["//a/b:conv_test", "//:top_test"]
    assert [(each["status"], each["shard"]) for each in outcome.all_cases] == [
        ("passed", 1),
        ("flaky", 2),
        ("failed", None),
    ]
    assert outcome.code == 2
    assert "cut_test/test.xml: line 1" in outcome.stderr


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ("", "empty"),
        ("Dear reader,\nnothing here.\n", "no test results"),
        (bytes(range(256)), "no test results"),
        ("<testsuites>\n<testsuite>\n<testcase name='a'></testsuite>", "line 3"),
        ("<?xml version='1.0'?>\n<project/>", "line 2"),
        ('{\n"testsuites": [\n{"name": }', "line 3, column 10"),
        ('{"name": "a package"}', "no test results"),
        ('{"version": 2, "targets": []}', "newer assay"),
        (
            '{"version": 1, "targets": [{"name": "t", "cases": [{"name": "a", "status": "ok"}]}]}',
            "targets[0].cases[0].status",
        ),
        ('{"testsuites": [{"name": "S", "testsuite": [{"name": "listed"}]}]}', "testsuites[0].testsuite[0].status"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_file_is_named_and_the_others_are_read(assay, content, place):
    assay.write("bad", content)
    assay.write("good.xml", junit(case("a")))
    outcome = assay.report("import", "bad", "missing", "good.xml")
    assert (outcome.code, outcome.statuses) == (2, {"S.a": "passed"})
    first, second = outcome.stderr.splitlines()
    assert first.startswith("assay: bad: ")
    assert place in first
    assert second.startswith("assay: missing: ")


def test_good_files_are_never_overwritten_by_mistake(assay):
    report = assay.write("report.xml", junit(case("a")))
    assert assay.call("import", "missing", "--junit", "report.xml").returncode == 2
    assert assay.call("import", "report.xml", "--junit", "./report.xml").returncode == 2
    assert report.read_text() == junit(case("a"))


def test_runs_at_once_all_reach_the_history(assay):
    assay.write("r.xml", junit(*(case(i) for i in range(2000))))
    assert [process.wait(120) for process in [assay.start("import", "r.xml") for _ in range(8)]] == [0] * 8
    runs = json.loads(assay.call("history", "--json", "-").stdout)["runs"]
    assert [run["passed"] for run in runs] == [2000] * 8
    with closing(sqlite3.connect(assay.folder / ".assay/history.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_history_names_the_first_failure(assay):
    assert "No runs yet" in assay.call("history").stdout
    for inside in ("", "<failure/>", "<failure/>"):
        assay.call("import", assay.write("r.xml", junit(case("a", inside), case("b", "<flakyFailure/>"))))
    printed = assay.call("history").stdout
    assert "Failing\n  S.a  (r.xml): since run 2\n" in printed
    assert "Flaky\n  S.b" in printed


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 2", "newer assay"), ("PRAGMA application_id = 7", "not an assay history")],
)
def test_a_foreign_or_newer_database_is_left_untouched(assay, change, message):
    assay.call("import", assay.write("r.xml", junit(case("a"))), "--history", "h.db")
    path = assay.folder / "h.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute(change)
    before = path.read_bytes()
    process = assay.call("import", "r.xml", "--history", "h.db")
    assert process.returncode == 2
    assert message in process.stderr
    assert path.read_bytes() == before


def test_a_damaged_default_history_does_not_stop_the_tests(assay):
    assay.write(".assay/history.db", "not a database " * 20)
    outcome = assay.run("traps", "Plain.Passes")
    assert outcome.code == 0
    assert "not recorded" in outcome.stderr


def test_the_server(assay):
    url = assay.serve()
    assert url.startswith("http://127.0.0.1:")
    assert json.loads(get(url + "api/history")[1])["runs"] == []
    imported = assay.report("import", assay.write("r.xml", junit(case("a", "<failure>why</failure>"))))
    assert json.loads(get(url + "api/runs/1")[1]) == imported.report
    assert get(url + "api/runs/2")[0] == get(url + "api/runs/x")[0] == 404
    assert get(url + "api/runs/1", Host="elsewhere.invalid")[0] == 403
    second = assay.call("serve", "--port", url.rstrip("/").rpartition(":")[2])
    assert second.returncode == 2
    assert "--port" in second.stderr
