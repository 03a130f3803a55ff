"""What assay refuses to read, and what it must read in time that grows only with the file."""

import json

import pytest

LONG_NAME = "s" * 4097


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        pytest.param('{"targets":' + "[" * 100, "nests more than 100 deep", id="JSON's depth"),
        pytest.param("<testsuite>" * 102 + "</testsuite>" * 102, "nest more than 100 deep", id="XML's depth"),
        pytest.param(
            json.dumps({"testsuites": [{"name": LONG_NAME, "testsuite": [{"name": "a"}]}]}),
            "longer than 4096 bytes",
            id="JSON's suite",
        ),
        pytest.param(f'<testsuite name="{LONG_NAME}"><error/></testsuite>', "longer than 4096 bytes", id="XML's suite"),
    ],
)
def test_a_report_past_a_limit(assay, text, phrase):
    outcome = assay.report("import", assay.write("report", text))
    assert outcome.code == 2 and phrase in outcome.stderr


@pytest.mark.parametrize(("start", "piece"), [('{"targets":[', ","), ("<testsuite>", "<")])
def test_too_many_values(assay, start, piece):
    outcome = assay.report("import", assay.write("report", start + piece * 2**26))
    assert outcome.code == 2 and "more than 67108864 values or tags" in outcome.stderr


def test_a_file_that_is_too_long(assay):
    with assay.write("log", "").open("wb") as file:
        file.truncate(2**30 + 1)
    outcome = assay.report("import", "log")
    assert outcome.code == 2 and "log: it is longer than 1 GiB" in outcome.stderr


def test_many_suites_that_fail_to_set_up(assay):
    lines = (
        f"[  SKIPPED ] S{i}.a (0 ms)\n[  FAILED  ] S{i}: SetUpTestSuite or TearDownTestSuite\n" for i in range(3000)
    )
    outcome = assay.report("import", assay.write("log", "".join(lines)))
    assert outcome.statuses == {f"S{i}.a": "failed" for i in range(3000)}
