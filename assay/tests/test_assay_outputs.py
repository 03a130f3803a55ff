"""What assay writes harms nothing and leaks nothing."""

import json
import os
import random
import resource
import stat
import subprocess
import unicodedata
import xml.etree.ElementTree as ElementTree

import pytest

RESULTS = '<testsuite name="s"><testcase name="a"><failure message="no"/></testcase></testsuite>'
REPORTS = {"--json": "r.json", "--junit": "r.xml", "--html": "r.html", "--markdown": "r.md"}
ALL_REPORTS = [word for pair in REPORTS.items() for word in pair]
NASTY = [
    "\x1b[2J",
    "\x1b]0;title\x07",
    "\r",
    "\n::error::x",
    "\x9b",
    "\u202e",
    "\0",
    "`",
    "```",
    "<img>",
    "%0A",
    ",",
    "é",
]


def spelling_of(rng, assay, name):
    """Another path to the same file."""
    alias = assay.folder / f"alias{rng.getrandbits(40)}"
    kind = rng.randrange(5)
    if kind == 0:
        alias.symlink_to(name)
    elif kind == 1:
        alias.symlink_to(assay.folder)
        return f"{alias.name}/{name}"
    elif kind == 2 and (assay.folder / name).exists():
        alias.hardlink_to(assay.folder / name)
    else:
        return rng.choice([f"./{name}", f"{assay.folder}//{name}", f"../{assay.folder.name}/{name}"])
    return alias.name


def test_no_spelling_lets_an_output_replace_an_input_the_history_or_another_output(assay):
    rng = random.Random(0)
    assay.write("input", RESULTS)
    assay.write("logs/t/test.xml", RESULTS)
    assay.call("import", "input", "--history", "past")
    before = {name: (assay.folder / name).read_bytes() for name in ("input", "past", "logs/t/test.xml")}
    for _ in range(40):
        option = rng.choice(["--junit", "--html", "--markdown"])
        victim = rng.choice([*before, "new"])
        process = assay.call(
            "import", "input", "logs", "--history", "past", "--json", "new", option, spelling_of(rng, assay, victim)
        )
        assert process.returncode == 2, process.args
    assert {name: (assay.folder / name).read_bytes() for name in before} == before
    assert not (assay.folder / "new").exists()


@pytest.mark.parametrize(("option", "name"), REPORTS.items())
def test_a_link_and_a_mode_stay_and_a_failed_write_changes_nothing(assay, option, name):
    assay.write("in.xml", RESULTS.replace('"a"', f'"{"a" * 400}"'))
    real = assay.write(f"private/{name}", "old")
    real.chmod(0o600)
    (assay.folder / name).symlink_to(real)
    command = assay.call("import", "in.xml", "--no-history").args + [option, name]

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    full = subprocess.run(command, capture_output=True, preexec_fn=fill_the_disk, **assay.options())
    assert full.returncode == 2 and "cannot write" in full.stderr and "1 failed" in full.stdout
    assert (real.read_text(), os.listdir(real.parent)) == ("old", [name])
    assert assay.call(*command[1:]).returncode == 0
    assert (assay.folder / name).is_symlink() and "aaaa" in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    real.chmod(0o400)
    assert assay.call(*command[1:]).returncode == 2


@pytest.mark.parametrize("arguments", [["--json", "r.html"], ["--html", "r.JSON"], ["--junit", "conv_test.cpp"]])
def test_another_formats_suffix_is_refused(assay, arguments):
    process = assay.call("import", assay.write("in.xml", RESULTS), *arguments)
    assert process.returncode == 2 and "a name that ends in" in process.stderr


def test_standard_output_by_another_name_stands_alone(assay):
    assert json.loads(assay.call("import", assay.write("in.xml", RESULTS), "--json", "/dev/stdout").stdout)["targets"]


@pytest.mark.parametrize("seed", range(3))
def test_reports_hold_no_folders_and_no_secrets(assay, configure, seed):
    rng = random.Random(seed)
    inherited, own, password, plain = (f"{rng.getrandbits(4 * rng.randint(8, 60)):08x}z" for _ in range(4))
    script = "echo $PWD/a.c:3: error: $HOME/x $MY_TOKEN $DEPLOY_KEY $DATABASE_URL | tee log && test -z $SETTING"
    configure(
        f'shell(leaks "{script}" ATTACHED_FILES ${{CMAKE_BINARY_DIR}}/log)\n'
        f"set_property(TEST leaks PROPERTY ENVIRONMENT DEPLOY_KEY={own} SETTING={plain})\n"
        f"add_test(NAME unit COMMAND {assay.sample('kernels')} --gtest_filter=Gather.LaunchFails)"
    )
    assay.environment |= {
        "MY_TOKEN": inherited,
        "DATABASE_URL": f"db://me:{password}@host/x",
        "HOME": "/srv/people/ann",
    }
    process = assay.call("run", assay.folder / "build", *ALL_REPORTS, "--retries", "1")
    texts = [process.stdout, process.stderr, *((assay.folder / name).read_text() for name in REPORTS.values())]
    texts.append((assay.folder / ".assay/history.db").read_text("latin-1"))
    source = assay.sample("kernels").parents[3]
    for private in (inherited[:8], own[:8], password[:8], plain, str(assay.folder), "people/ann", f"{source}/assay"):
        assert not [text for text in texts if private in text], private
    leaks = json.loads(texts[2])["targets"][0]["cases"][0]
    assert leaks["output"] == "build/a.c:3: error: ~/x *** *** db://me:***@host/x\n"
    assert "0 passed, 1 failed" in assay.shell(leaks["reproduce"]).stdout


def test_a_folder_that_only_the_output_names_is_hidden(assay, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    log = f"[ RUN      ] A.a\n{folder}/a.so /usr/lib/b.so /api/v1/users /Users/ann/c.cc\n"
    assay.folder = "/"
    process = assay.call("import", "-", "--no-history", "--json", "-", stdin=log)
    output = json.loads(process.stdout)["targets"][0]["cases"][0]["output"]
    assert output.startswith(".../") and output.endswith("/a.so /usr/lib/b.so /api/v1/users ~/c.cc\n")


def test_a_page_names_nothing_of_other_runs(assay):
    rng = random.Random(0)
    names = [f"Case{i}Name" for i in range(12)]
    for _ in range(12):
        chosen = {f"target{t}.xml": rng.sample(names, 3) for t in rng.sample(range(4), 2)}
        for file, cases in chosen.items():
            elements = (f"<testcase name='{name}'>{rng.choice(['', '<failure/>'])}</testcase>" for name in cases)
            assay.write(file, f"<testsuite>{''.join(elements)}</testsuite>")
        assay.call("import", *chosen, "--html", "r.html")
        page = (assay.folder / "r.html").read_text()
        assert {name for name in names if name in page} == {name for cases in chosen.values() for name in cases}
        assert {t for t in range(4) if f"target{t}" in page} == {int(file[6]) for file in chosen}


@pytest.mark.parametrize("seed", range(5))
def test_users_text_stays_text(assay, seed):
    rng = random.Random(seed)

    def nasty():
        return "".join(rng.choices(NASTY, k=6))

    keys = ("name", "message", "output", "kernel", "backtrace", "reproduce", "python_stack")
    cases = [{key: nasty() for key in keys} | {"status": status} for status in ("failed", "crashed", "flaky")]
    file = assay.write(
        f"in{nasty()}".replace("\0", ""), json.dumps({"version": 1, "targets": [{"name": nasty(), "cases": cases}]})
    )
    calls = [assay.call("import", file, f"{file}-absent", *ALL_REPORTS, GITHUB_ACTIONS="true"), assay.call("history")]
    shown = "".join(call.stdout + call.stderr for call in calls) + (assay.folder / "r.md").read_text()
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}
    assert (
        len([line for line in shown.split("\n")[: calls[0].stdout.count("\n")] if line.lstrip().startswith("::")]) == 2
    )
    ElementTree.parse(assay.folder / "r.xml")


def test_github_gets_a_summary_and_annotations(assay):
    assay.write("src/test_a.py", "def test_a():\n    assert 1 == 2, '100%'\n")
    summary = assay.write("summary", "another step's\n")
    github = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_WORKSPACE": str(assay.folder.parent),
    }
    lines = assay.pytest("src", **github).stdout.splitlines()
    place = f"file={assay.folder.name}/src/test_a.py,line=2"
    assert lines[0].startswith(f"::error {place},title=src/test_a.py%3A%3Atest_a::AssertionError: 100%25")
    assert summary.read_text().startswith("another step's\n## 0 passed, 1 failed, 0 skipped\n")
    assert "- failed ` src/test_a.py::test_a ` in ` src/test_a.py:2 `" in summary.read_text()
    assert "::error" not in assay.pytest("src", "--no-github", **github).stdout


@pytest.mark.parametrize(
    ("sample", "name"),
    [("traps", "Plain.Fails"), ("catch2", "fails"), ("doctest", "PASSES"), ("traps", "Trap.ExitsZero")],
)
def test_a_failure_has_its_file_and_line(assay, sample, name):
    file, line = assay.run(sample, name).cases[name]["location"].rsplit(":", 1)
    source = (assay.sample(sample).parents[3] / "assay/tests/samples" / os.path.basename(file)).read_text()
    assert any(code in source.splitlines()[int(line) - 1] for code in ("1 + 1", "exit(0)"))
