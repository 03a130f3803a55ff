"""Paths as the library takes them."""

import os
from collections.abc import Iterable

from burnish import _core
from burnish._errors import InputError

Path = str | os.PathLike[str]


def path_text(path: Path) -> str:
    try:
        text = os.fsdecode(path)
        text.encode()
    except UnicodeError:
        raise InputError(f"the path {path!r} is not UTF-8; rename the file") from None
    except TypeError:
        raise InputError(f"expected the path of a file, not {type(path).__name__}") from None
    if "\0" in text:  # the system would take it for the end
        raise InputError(f"the path {text!r} has a null character; remove it")
    return text


def require_output(path: Path, other_files: Iterable[object]) -> None:
    """Rejects a path that cannot be written, or that is among those of `other_files` that are paths.

    Each of those may be several, joined by commas as for data.
    """
    text = path_text(path)
    _core.require_writable(text)
    named = [os.fsdecode(other) for other in other_files if isinstance(other, str | os.PathLike)]
    others = {os.path.realpath(file) for other in named for file in (other, *other.split(","))}
    if os.path.realpath(text) in others and (os.path.isfile(text) or not os.path.exists(text)):
        raise InputError(f"{text}: the run also uses this file, and would overwrite it; choose another name")
