"""Build folders, through the real cmake and ctest."""

import base64
import json
import re
import subprocess

import pytest

PROPERTIES = r"""
shell(passes "true")
shell(fails "exit 3")
shell(crashes "kill -SEGV $$" WILL_FAIL ON)
shell(expected_failure "false" WILL_FAIL ON)
shell(unexpected_pass "true" WILL_FAIL ON)
shell(pass_text "echo 'all {3} good' && false" PASS_REGULAR_EXPRESSION "all {[0-9]+} good")
shell(no_pass_text "echo bad" PASS_REGULAR_EXPRESSION good)
shell(fail_text "seq 50000 && echo ERROR && seq 50000" FAIL_REGULAR_EXPRESSION ERROR)
shell(skip_text "echo no gpu" SKIP_REGULAR_EXPRESSION "no gpu")
shell(skip_code "exit 77" SKIP_RETURN_CODE 77)
shell(disabled "false" DISABLED ON)
shell(hangs "sleep 100" TIMEOUT 0.3)
shell(lacks_file "true" REQUIRED_FILES absent)
shell(surroundings "test $A = x:y && test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
      ENVIRONMENT A=x ENVIRONMENT_MODIFICATION A=path_list_append:y)
add_test(NAME not_built COMMAND no-such-program)
"""
ORDER = """
shell(clean_up "rm ready" FIXTURES_CLEANUP db)
shell(second "test -f first && test -f ready" DEPENDS first FIXTURES_REQUIRED db)
shell(first "sleep 0.05 && touch first")
shell(set_up "sleep 0.05 && touch ready" FIXTURES_SETUP db)
shell(orphan "true" FIXTURES_REQUIRED broken)
shell(breaks "false" FIXTURES_SETUP broken)
shell(lock1 "mkdir held && sleep 0.05 && rmdir held" RESOURCE_LOCK disk)
shell(lock2 "mkdir held && sleep 0.05 && rmdir held" RESOURCE_LOCK disk)
shell(serial "mkdir held && sleep 0.05 && rmdir held" RUN_SERIAL ON)
"""


def test_properties_decide_as_in_ctest(assay, configure, cmake):
    configure(PROPERTIES)
    expected = {
        "passes": "passed",
        "fails": "failed",
        "crashes": "crashed",
        "expected_failure": "passed",
        "unexpected_pass": "failed",
        "pass_text": "passed",
        "no_pass_text": "failed",
        "fail_text": "failed",
        "skip_text": "skipped",
        "skip_code": "skipped",
        "disabled": "suppressed",
        "hangs": "timed_out",
        "lacks_file": "failed",
        "surroundings": "passed",
        "not_built": "failed",
    }
    assert assay.report("run", "build", "--no-trace").statuses == expected

    # CTest's own two reports of the same folder must read the same.
    command = [cmake.with_name("ctest"), "-T", "Test", "--output-junit", "junit.xml"]
    subprocess.run(command, cwd=assay.folder / "build", capture_output=True)
    assert assay.report("import", "build/junit.xml").statuses == expected
    (site,) = assay.folder.glob("build/Testing/*/Test.xml")
    imported = assay.report("import", site)
    assert imported.statuses == expected
    assert imported.cases["fail_text"]["output"].startswith("1\n2\n3\n")


def test_order_fixtures_and_locks(assay, configure):
    configure(ORDER)
    outcome = assay.report("run", "build", "--jobs", "8")
    assert {name: status for name, status in outcome.statuses.items() if status != "passed"} == {
        "orphan": "suppressed",
        "breaks": "failed",
    }
    filtered = assay.report("run", "build", "--filter", "second")
    assert filtered.statuses == dict.fromkeys(["set_up", "second", "clean_up"], "passed")


def test_programs_expand_to_their_cases(assay, configure):
    configure(
        f'add_test(NAME unit COMMAND "{assay.sample("traps")}")\n'
        "set_tests_properties(unit PROPERTIES ENVIRONMENT TRAP=global-skip)"
    )
    outcome = assay.report("run", "build", "--filter", "Plain.Pa*", "--filter", "Plain.Fails")
    assert outcome.report["targets"][0]["name"] == "unit"
    assert outcome.statuses == {"Plain.Passes": "skipped", "Plain.Fails": "skipped"}


@pytest.mark.parametrize("mode", [[], ["--batch"]])
def test_discovered_cases_get_the_strict_verdict(assay, configure, mode):
    expected = {
        "Plain.Passes": "passed",
        "Trap.ExitsZero": "failed",
        "BrokenSetUp.LooksSkipped": "failed",
        "Gone.Case": "failed",
    }
    configure(
        "".join(
            f'add_test(NAME {name} COMMAND "{assay.sample("traps")}" --gtest_filter={name})\n'
            f"set_tests_properties({name} PROPERTIES SKIP_REGULAR_EXPRESSION [==[\\[  SKIPPED \\]]==])\n"
            for name in expected
        )
    )
    assert assay.report("run", "build", *mode).statuses == expected


@pytest.mark.parametrize(
    ("tests", "message"),
    [("", "knows no tests"), ('shell(a "true" DEPENDS b)\nshell(b "true" DEPENDS a)', "cycle")],
    ids=["empty", "cycle"],
)
def test_a_folder_that_cannot_run(assay, configure, tests, message):
    configure(tests)
    outcome = assay.report("run", "build")
    assert outcome.code == 2
    assert message in outcome.stderr


def write_resources(assay, **types):
    local = {name: [{"id": str(i), "slots": n} for i, n in enumerate(slots)] for name, slots in types.items()}
    return assay.write("resources.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [local]}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label", "gpus"], "--label 'gpus' matches no label. The labels are: fast gpu"),
        (["--label", "("], "no regular expression"),
        (["--label", "fast", "--label", "gpu"], "no case is left"),
        (["--resource-spec-file", "resources.json"], "test a needs the resource 'fpgas', which resources.json lacks"),
        (["--resource-spec-file", "resources.json", "-L"], "no option -L"),
        (["--resource-spec-file", "resources.json", "--label", "gpu"], "test b needs more slots of 'gpus'"),
        (["--resource-spec-file", "CMakeLists.txt"], "CMakeLists.txt: malformed JSON"),
        (["--resource-spec-file", "resources.json", "--json", "resources.json"], "also an input"),
        (["--preset", "ci"], "CMakePresets.json: cannot read it"),
    ],
)
def test_bad_labels_and_resources(assay, configure, arguments, message):
    configure("shell(a true LABELS fast RESOURCE_GROUPS fpgas:1)\nshell(b true LABELS gpu RESOURCE_GROUPS gpus:3)")
    write_resources(assay, gpus=[2, 2])
    process = assay.call("run", "build", *arguments)
    assert process.returncode == 2 and message in process.stderr


def test_resources_are_announced_as_ctest_does(assay, configure, ctest):
    spec = write_resources(assay, gpus=[2, 4], chips=[1])
    configure(
        f'set(CTEST_RESOURCE_SPEC_FILE {spec})\nshell(a "env | grep CTEST_RESOURCE | sort > ../seen")\n'
        'set_property(TEST a PROPERTY RESOURCE_GROUPS "2,gpus:2" "gpus:1,gpus:1,chips:1")'
    )
    assert ctest("--test-dir", "build") == {"a": "Passed"}
    theirs = (assay.folder / "seen").read_text()
    assert assay.report("run", "build").code == 0
    ours = (assay.folder / "seen").read_text()
    assert "COUNT=3" in ours and re.sub("id:.", "", ours) == re.sub(
        "id:.", "", theirs
    )  # either may choose any instance


def test_a_generated_resource_file(assay, configure, ctest):
    spec = write_resources(assay, gpus=[1])
    configure(
        f'shell(detect "cp {spec} made.json" FIXTURES_SETUP spec\n'
        "  GENERATED_RESOURCE_SPEC_FILE ${CMAKE_BINARY_DIR}/made.json)\n"
        'shell(fits "test $CTEST_RESOURCE_GROUP_0_GPUS = id:0,slots:1" FIXTURES_REQUIRED spec RESOURCE_GROUPS gpus:1)\n'
        "shell(large true FIXTURES_REQUIRED spec RESOURCE_GROUPS gpus:2)"
    )
    assert assay.report("run", "build").statuses == {"detect": "passed", "fits": "passed", "large": "failed"}
    assert ctest("--test-dir", "build") == {"detect": "Passed", "fits": "Passed", "large": "Not Run"}


def test_a_multi_configuration_folder(assay, configure):
    configure(
        'add_test(NAME which COMMAND sh -c "test $<CONFIG> = Debug && test $CMAKE_CONFIG_TYPE = Debug")\n'
        'add_test(old_style "true")',
        "-GNinja Multi-Config",
    )
    assert assay.report("run", "build", "--config", "Debug").statuses == {"which": "passed", "old_style": "passed"}
    assert assay.report("run", "build", "--config", "Release").statuses["which"] == "failed"
    for arguments in ([], ["--config", "Debgu"]):
        outcome = assay.report("run", "build", *arguments)
        assert outcome.code == 2 and "Give --config with one of Debug;Release" in outcome.stderr


def test_a_preset_gives_filters_variables_and_execution(assay, configure, ctest):
    configure(
        'shell(variables "test $A = base-ci && test $B = ${CMAKE_SOURCE_DIR}/base-ci && test -z $GONE" LABELS on)\n'
        'shell(hangs "sleep 100" LABELS on)\n'
        'shell(second_try "rm tried || ! touch tried" LABELS on)\n'
        "shell(other false)"
    )
    configuring = {"name": "c", "binaryDir": "${sourceDir}/build", "environment": {"BASE": "base", "GONE": "1"}}
    parent = {"name": "parent", "hidden": True, "configurePreset": "c", "execution": {"timeout": 1}}
    parent["environment"] = {"A": "$env{BASE}-${presetName}", "B": "wrong"}
    assay.write(
        "more/base.json", json.dumps({"version": 6, "configurePresets": [configuring], "testPresets": [parent]})
    )
    child = {"name": "ci", "inherits": "parent", "filter": {"include": {"label": "on"}}}
    child["environment"] = {"B": "${sourceDir}/$env{A}", "GONE": None}
    child["execution"] = {"repeat": {"mode": "until-pass", "count": 2}, "jobs": 3}
    odd = {"name": "odd", "inherits": "parent", "overwriteConfigurationFile": ["TimeOut=5"]}
    assay.write(
        "CMakePresets.json", json.dumps({"version": 6, "include": ["more/base.json"], "testPresets": [child, odd]})
    )
    outcome = assay.report("run", "--preset", "ci", "--no-trace")
    assert outcome.statuses == {"variables": "passed", "hangs": "timed_out", "second_try": "flaky"}
    assert ctest("--preset", "ci") == {"variables": "Passed", "hangs": "Timeout", "second_try": "Passed"}
    for name, message in (("odd", "does not implement overwriteConfigurationFile"), ("cj", "has no 'cj'")):
        outcome = assay.report("run", "--preset", name)
        assert outcome.code == 2 and message in outcome.stderr


def test_cost_orders_and_a_failure_may_stop_the_rest(assay, configure):
    configure("shell(cheap true COST -1)\nshell(plain false)\nshell(dear true COST 5)")
    outcome = assay.report("run", "build", "-j1", "--stop-on-failure")
    assert (outcome.code, outcome.statuses) == (1, {"cheap": "suppressed", "plain": "failed", "dear": "passed"})


def test_attached_files_and_measurements_reach_the_report(assay, configure):
    files = (
        "ATTACHED_FILES ${CMAKE_BINARY_DIR}/log ATTACHED_FILES_ON_FAIL ${CMAKE_SOURCE_DIR}/dump MEASUREMENT loss=0.5"
    )
    configure(f'shell(good "echo words > log" {files})\nshell(bad "rm log && false" {files} DEPENDS good)')
    assay.write("dump", b"\0\xff")
    outcome = assay.report("run", "build")
    assert outcome.cases["good"]["attachments"] == [{"name": "log", "bytes": 6, "text": "words\n"}]
    assert outcome.cases["good"]["properties"] == [{"name": "loss", "value": "0.5"}]
    assert outcome.cases["bad"]["attachments"] == [
        {"name": "log", "bytes": None},
        {"name": "dump", "bytes": 2, "base64": base64.b64encode(b"\0\xff").decode()},
    ]
    assert assay.report("import", assay.write("r.json", json.dumps(outcome.report))).report == outcome.report


def test_affinity_gives_a_test_its_own_processors(assay, configure):
    configure("shell(a nproc PROCESSOR_AFFINITY ON)")
    assert assay.report("run", "build", OMP_NUM_THREADS="").cases["a"]["output"] == "1\n"


def test_a_time_out_sends_its_signal_first(assay, configure):
    script = "trap 'echo saved && exit' USR1\nsleep 100 &\nwait"
    configure(f'shell(a "{script}" TIMEOUT 0.5 TIMEOUT_SIGNAL_NAME SIGUSR1 TIMEOUT_SIGNAL_GRACE_PERIOD 30)')
    (case,) = assay.report("run", "build", "--no-trace").all_cases
    assert (case["status"], case["output"]) == ("timed_out", "saved\n")


def test_a_fixture_may_build_the_program(assay, configure):
    configure(
        "shell(build \"echo 'exit 0' > made && chmod +x made\" FIXTURES_SETUP built)\n"
        "add_test(NAME use COMMAND ${CMAKE_BINARY_DIR}/made)\nset_property(TEST use PROPERTY FIXTURES_REQUIRED built)"
    )
    assert assay.report("run", "build").statuses == {"build": "passed", "use": "passed"}


def test_a_property_that_only_a_newer_ctest_knows_is_refused(assay, configure, cmake):
    configure("shell(a true FOLDER tests FAIL_ON_MONDAYS 1)")
    assert assay.report("run", "build").code == 0  # the project's own, to this ctest
    real = cmake.with_name("ctest")
    script = f'#!/bin/sh\n"{real}" "$@" | sed s/^WILL_FAIL$/FAIL_ON_MONDAYS/\n'
    newer = assay.write("newer-ctest", script)
    newer.chmod(0o755)
    cache = assay.folder / "build/CMakeCache.txt"
    cache.write_text(cache.read_text().replace(str(real), str(newer)))
    outcome = assay.report("run", "build")
    assert outcome.code == 2 and "test a has the property FAIL_ON_MONDAYS" in outcome.stderr


def test_commands_before_and_after_the_tests_are_refused(assay, configure):
    configure("shell(a true)")
    assay.write("build/CTestCustom.cmake", 'set(CTEST_CUSTOM_PRE_TEST "touch up")\nset(CTEST_CUSTOM_POST_TEST "rm up")')
    outcome = assay.report("run", "build")
    assert outcome.code == 2 and "CTEST_CUSTOM_PRE_TEST" in outcome.stderr
