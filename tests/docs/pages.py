"""The Markdown pages, and the blocks of code in them."""

import dataclasses
import re

from toolchain import ROOT

PAGES = [
    *(ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")),
    *sorted((ROOT / "docs").glob("*.md")),
]
RUNNABLE = ("sh", "python", "cpp", "c")
NOT_CODE = ("text", "json", "toml", "mermaid", "cmake")  # tests/install builds a project with the lines of CMake

_BLOCK = re.compile(r"^(?:<!-- not run: ([^\n]+) -->\n)?( *)```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Block:
    page: str
    line: int  # where its code begins
    language: str
    code: str
    why_not_run: str | None

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_in(page):
    text = page.read_text()
    return [
        Block(page.name, text.count("\n", 0, found.start(4)) + 1, found[3], found[4], found[1])
        for found in _BLOCK.finditer(text)
    ]


def blocks(language):
    return [block for page in PAGES for block in blocks_in(page) if block.language == language]


def prose_of(page):
    return _BLOCK.sub("", page.read_text())
