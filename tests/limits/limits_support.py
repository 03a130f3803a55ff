"""Runs burnish with little memory, so that a limit which is checked only after allocating fails its test."""

import os
import resource

import cli_support
from toolchain import IS_SANITIZED

MIB = 2**20


def capped(mebibytes):
    """Options for subprocess. The address sanitizer cannot start under such a cap, and runs without one."""
    limit = (mebibytes * MIB,) * 2
    return {} if IS_SANITIZED else {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, limit)}


def refused(line, *phrases, mebibytes=512):
    before = set(os.listdir())
    message = cli_support.burnish(line, status=2, **capped(mebibytes)).stderr.partition("burnish: error: ")[2]
    for phrase in phrases:
        assert phrase in message, (phrase, message)
    assert set(os.listdir()) == before
    return message


def with_hole(path, start, size):
    """A file of `size` bytes that takes no room for the zeros after `start`."""
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)
