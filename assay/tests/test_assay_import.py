"""Importing files, the history that keeps them, and the server that shows it."""

import base64
import csv
import json
import random
import sqlite3
import subprocess
import urllib.error
import urllib.request
import xml.etree.ElementTree as ElementTree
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
        LOG.encode("utf-32"),
        ("\ufeff" + LOG).encode("utf-16-be"),
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r"),
        LOG.replace(" ", "\N{NO-BREAK SPACE}"),
        f"<details>\nIt broke:\n```\n{LOG}```\n",
    ],
    ids=["utf-16", "bom", "utf-32", "utf-16-be", "crlf", "cr", "no-break", "markdown"],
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


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16-le", "utf-8"])
def test_another_encoding_is_named(assay, encoding):
    outcome = assay.report("import", assay.write("log", LOG.encode(encoding)), "--encoding", encoding)
    assert outcome.statuses == {"Ä.a": "passed", "Ä.b": "crashed"}


def test_what_a_file_says_of_its_encoding_is_honoured(assay):
    declared = "<?xml version='1.0' encoding='ISO-8859-1'?>" + junit(case("ä"))
    assay.write("r.xml", declared.encode("latin-1"))
    assay.write("marked.xml", declared.encode("utf-16"))
    for arguments in (["r.xml"], ["r.xml", "--encoding", "latin1"], ["marked.xml", "--encoding", "cp1252"]):
        assert assay.report("import", *arguments).statuses == {"S.ä": "passed"}


def test_a_refusal_names_the_option(assay):
    assay.write("log", LOG.encode("utf-16-le"))
    for arguments in ([], ["--encoding", "klingon"]):
        outcome = assay.report("import", "log", *arguments)
        assert outcome.code == 2 and "--encoding" in outcome.stderr


@pytest.mark.parametrize("seed", range(3))
def test_no_byte_in_a_tests_output_costs_a_verdict(assay, seed):
    rng = random.Random(seed)
    noise = bytes(rng.choices([0, 1, 65, *range(0x80, 0x100)], [20, 5, 40, *[1] * 128], k=200))
    log = b"[ RUN      ] S.a\n%b\n[       OK ] S.a\n[ RUN      ] S.b\n[  FAILED  ] S.b\n"
    xml = junit(case("a", "<system-out><![CDATA[%b]]>&#0;!</system-out>"), case("b", "<failure/>")).encode()
    surrogate = (log % b"?").decode().encode("utf-16").replace(b"?\0", b"\0\xd8")
    for content, arguments in [
        (log % noise, []),
        (xml % noise, []),
        (log % noise, ["--encoding", "cp1252"]),
        (surrogate, []),
    ]:
        outcome = assay.report("import", assay.write("results", content), *arguments, "--junit", "r.xml")
        assert outcome.statuses == {"S.a": "passed", "S.b": "failed"}
        assert outcome.cases["S.a"]["output"].count("A") == (0 if content is surrogate else noise.count(b"A"))
        assert "\ufffd" in ElementTree.parse(assay.folder / "r.xml").findtext(".//system-out")


@pytest.mark.parametrize("trap", ["global-failure", "global-tear-down"])
@pytest.mark.parametrize("flags", [[], ["--gtest_brief=1"]], ids=["plain", "brief"])
def test_a_failed_global_environment_fails_in_every_report(assay, trap, flags):
    command = [assay.sample("traps"), "--gtest_filter=Plain.Passes", *flags]
    for kind in ("xml", "json"):
        process = subprocess.run(
            [*command, f"--gtest_output={kind}:r.{kind}"], capture_output=True, **assay.options({"TRAP": trap})
        )
    assay.write("r.log", process.stdout)
    for kind in ("log", "xml", "json"):
        (failure,) = [each for each in assay.report("import", f"r.{kind}").all_cases if each["status"] == "failed"]
        assert "no driver" in failure["message"]


def test_googletests_missing_comma(assay):
    entry = {"name": "", "status": "RUN", "failures": [{"failure": "t.cc:7\nstill open"}]}
    suites = [
        {"name": "S", "testsuite": [{"name": "a", "status": "RUN"}]},
        {"name": "NonTestSuiteFailure", "testsuite": [entry]},
    ]
    text = json.dumps({"testsuites": suites}).replace("]}, {", "]}    {")
    assert list(assay.report("import", assay.write("r.json", text)).statuses.values()) == ["passed", "failed"]


def test_a_failure_that_catch2_allows_is_none(assay):
    process = subprocess.run([assay.sample("catch2"), "may fail", "--reporter", "junit"], capture_output=True)
    (only,) = assay.report("import", assay.write("r.xml", process.stdout)).all_cases
    assert (process.returncode, only["status"], only["outcome"]) == (0, "passed", "expected failure")


def test_pruning_keeps_the_latest_runs_and_shrinks_the_file(assay):
    assay.write("r.xml", junit(*(case(i, "<failure/>") for i in range(500))))
    for _ in range(5):
        assay.call("import", "r.xml")
    path = assay.folder / ".assay/history.db"
    size = path.stat().st_size
    assert assay.call("history", "prune", "--keep", "3").stdout.startswith("Deleted 2 runs.")
    assert path.stat().st_size < 0.7 * size
    assert "keeps to 0.001 MB" in assay.call("history", "prune", "--max-size", "0.001").stdout
    assay.call("import", "r.xml")
    assert [run["id"] for run in json.loads(assay.call("history", "--json", "-").stdout)["runs"]] == [6]
