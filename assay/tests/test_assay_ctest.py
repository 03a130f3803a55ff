"""Build folders, through the real cmake and ctest."""

import re
import subprocess
from pathlib import Path

import pytest

PROPERTIES = r"""
function(shell name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  if(ARGN)
    set_tests_properties(${name} PROPERTIES ${ARGN})
  endif()
endfunction()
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
SHELL = PROPERTIES[: PROPERTIES.index("shell(passes")]


@pytest.fixture
def cmake(assay):
    """The cmake that built the project, which need not be on PATH."""
    cache = (assay.sample("traps").parents[1] / "CMakeCache.txt").read_text()
    return Path(re.search("^CMAKE_COMMAND:INTERNAL=(.*)$", cache, re.MULTILINE)[1])


@pytest.fixture
def configure(assay, cmake):
    def configure(tests):
        assay.write(
            "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n{tests}"
        )
        subprocess.run([cmake, "-S", ".", "-B", "build"], cwd=assay.folder, check=True, capture_output=True)

    return configure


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
    configure(SHELL + ORDER)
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
    [("", "knows no tests"), ('shell(a "true" DEPENDS b)\nshell(b "true" DEPENDS a)', "circle")],
    ids=["empty", "circle"],
)
def test_a_folder_that_cannot_run(assay, configure, tests, message):
    configure(SHELL + tests)
    outcome = assay.report("run", "build")
    assert outcome.code == 2
    assert message in outcome.stderr
