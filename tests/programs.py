"""Runs either program, and reads what its help says."""

import functools
import os
import pty
import re
import shlex
import subprocess

from toolchain import BUILD

PROGRAMS = ["burnish", "assay"]


def environment(**more):
    """With both programs on the PATH."""
    return os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"} | more


def run(line, **variables):
    return subprocess.run(shlex.split(line), capture_output=True, text=True, env=environment(**variables), timeout=120)


def on_a_terminal(words, **variables):
    """All that it writes there."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=environment(**variables)):
        os.close(theirs)
        written = b""
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while piece := terminal.read(4096):
                    written += piece
            except OSError:  # how Linux says that the other end has closed
                pass
    return written.decode()


@functools.cache
def help_of(command):
    result = run(f"{command} --help")
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def options_of(command):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(command), re.MULTILINE))


def commands_in(command):
    return re.findall(r"^  (\w+)", help_of(command).partition("\nCommands:\n")[2].partition("\n\n")[0], re.MULTILINE)


def all_commands(command):
    """The command and all under it, such as "burnish checkpoint list"."""
    return [command, *(inner for name in commands_in(command) for inner in all_commands(f"{command} {name}"))]


def example_of(command):
    return re.search(r"^Example: (.*)$", help_of(command), re.MULTILINE)[1]
