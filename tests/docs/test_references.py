"""What the pages name exists, and what the programs have is named."""

import functools
import re

import pytest
from pages import PAGES, blocks_in, prose_of
from programs import PROGRAMS, all_commands, commands_in, options_of
from toolchain import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SOURCES = ["assay", "bench", "cmake", "examples", "include", "python", "scripts", "src", "tests", "usage"]


def code_in(page):
    """Each piece of inline code, and each command of the shell blocks."""
    scripts = [block.code.replace("\\\n", " ") for block in blocks_in(page) if block.language == "sh"]
    lines = [line.partition(" #")[0] for script in scripts for line in script.splitlines()]
    return lines + [code.replace("\n", " ") for _, code in re.findall(r"(`+)(.+?)\1", prose_of(page), re.DOTALL)]


def flags_in(code):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*\b", code))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@functools.cache
def all_sources():
    files = [
        path
        for folder in SOURCES
        for path in (ROOT / folder).rglob("*")
        if "build" not in path.parts[len(ROOT.parts) :]
    ]
    files += [ROOT / "Makefile", ROOT / "CMakeLists.txt", ROOT / "CMakePresets.json"]
    return "".join(path.read_text(errors="replace") for path in files if path.is_file() and path.suffix != ".pyc")


@each_page
def test_links_lead_somewhere(page):
    for text, file, anchor in re.findall(r"\[([^]]*)\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
        if re.fullmatch(r"`\w+`", text) and target.suffix != ".md":
            assert re.search(rf"\b{text[1:-1]}\b", target.read_text()), f"{text} is not in {file}"


@each_page
def test_paths_variables_and_make_targets_exist(page):
    targets = set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    for code in code_in(page):
        for path in re.findall(rf"(?<![\w/.])(?:{'|'.join(SOURCES)}|environments|docs)/[\w/.-]*", code):
            is_built = path.startswith("assay/build")
            assert is_built or (ROOT / path).exists() or (ROOT / page.stem / path).exists(), path
        for variable in re.findall(r"\bBURNISH_[A-Z_0-9]+", code):
            assert variable in all_sources(), variable
        if made := re.match(r"make((?: [a-z-]+\b)+)", code):
            assert set(made[1].split()) <= targets, code


@each_page
def test_commands_and_options_exist(page):
    ours = {option for program in PROGRAMS for command in all_commands(program) for option in options_of(command)}
    for code in code_in(page):
        if called := re.search(r"(?:^|^(?:mpirun|srun) .*? |<\()((?:burnish|assay) [a-z-].*)", code):
            line = called[1] + " "
            command = max((known for known in all_commands(line.split()[0]) if line.startswith(known + " ")), key=len)
            assert not commands_in(command) or not re.match(r"[a-z]", line.removeprefix(command + " ")), code
            assert flags_in(line) <= options_of(command), code
        elif code.startswith("--"):  # the benchmarks and the tools that the tests drive have options too
            assert all(flag in ours or flag in all_sources() for flag in flags_in(code)), code


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_option_is_on_some_page(program):
    named = {flag for page in PAGES for code in code_in(page) for flag in flags_in(code)}
    assert {option for command in all_commands(program) for option in options_of(command)} <= named


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"| [{page.name}]" not in PAGES[0].read_text()] == []
